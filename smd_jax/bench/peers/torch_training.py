"""The paper's model and its training in PyTorch, in several forms so that the best can be kept."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from smd_jax.batching.encoded import Rows
from smd_jax.bench.contest import Contender
from smd_jax.bench.peers import torch_device, torch_lstm, torch_relation
from smd_jax.models.settings import Settings
from smd_jax.training.trainer import Examples

_TRIAL_STEPS = 24


@dataclasses.dataclass(frozen=True)
class Form:
    sparse: bool
    packed: bool = False
    compiled: bool = False

    def __str__(self) -> str:
        table = "sparse gradient" if self.sparse else "dense gradient"
        return f"{'packed' if self.packed else 'padded'}, {table}"


@dataclasses.dataclass(frozen=True)
class Task:
    """`params` is our tree, and `used` lists the table's rows that the whole set uses, in order.

    `outcome` turns an epoch's loss and its final weights into what is compared.
    """

    params: Any
    used: Rows
    examples: Examples
    settings: Settings
    device: str
    outcome: Callable[[float, Sequence[np.ndarray]], list[Any]]


def contenders(task: Task, our_steps: Sequence[Rows], compiles: bool) -> list[Contender]:
    """They are checked on our batches, and timed on batches of the same size sorted by length."""
    forms = [Form(False), Form(True), Form(True, packed=True)]
    if compiles:
        torch.compiler.reset()
        forms += [Form(False, compiled=True), Form(True, compiled=True)]
    by_length = np.argsort(task.examples.pairs.lengths, kind="stable")
    steps = np.array_split(by_length, len(our_steps))
    steps = [steps[i] for i in np.random.default_rng(0).permutation(len(steps))]
    batches = _batches(task, steps)
    return [_contender(task, form, batches, our_steps) for form in forms]


def _contender(
    task: Task, form: Form, batches: Sequence[Any], our_steps: Sequence[Rows]
) -> Contender:
    learner = _Learner(task, form)

    def check() -> list[Any]:
        nonlocal learner
        learner = _Learner(task, form)
        loss = learner.run(_batches(task, our_steps))
        return task.outcome(loss, [weight.cpu().numpy() for weight in learner.weights()])

    return Contender(
        "torch.compile" if form.compiled else "torch",
        lambda: learner.run(batches),
        str(form),
        check=check,
        trial=lambda: learner.run(batches[:_TRIAL_STEPS]),
    )


def _batches(task: Task, steps: Sequence[Rows]) -> Sequence[tuple[Tensor, ...]]:
    """Each cut to its longest text, and on the device before the clock starts."""
    pairs, batches = task.examples.pairs, []
    tokens = pairs.texts.tokens
    on_device = functools.partial(torch.tensor, device=task.device)
    for rows in steps:
        texts = pairs.pairs[rows].T.reshape(-1)  # All the left texts, then all the right.
        lengths = tokens.offsets[texts + 1] - tokens.offsets[texts]
        positions, mask = tokens.positions(texts, max(lengths.max(), 2))
        ids = np.searchsorted(task.used, tokens.ids[positions].T).copy()
        targets = on_device(task.examples.targets[rows].astype(np.int64))
        batches.append((on_device(ids), on_device(mask), torch.tensor(lengths), targets))
    return batches


def _loss(states: Tensor, mask: Tensor, targets: Tensor, *head: Tensor) -> Tensor:
    kernel, bias, output_kernel, output_bias = head
    (left, right), width = states.transpose(0, 1).chunk(2), states.shape[-1]
    a, b = left @ kernel[:width] + bias, right @ kernel[width:]
    relation = torch_relation.sunk(a, b, *mask.chunk(2))
    return functional.cross_entropy(relation @ output_kernel + output_bias, targets)


class _Learner:
    """`torch.compile` does not trace `nn.LSTM`, so it gets everything after that."""

    def __init__(self, task: Task, form: Form) -> None:
        def parameter(values: Any) -> Tensor:
            return torch.tensor(np.asarray(values), device=task.device, requires_grad=True)

        params, settings = task.params, task.settings
        self._form = form
        self._table = parameter(np.asarray(params["embedding"]["table"])[task.used])
        lstm = (params["lstm_0"][name] for name in ("input_kernel", "hidden_kernel", "bias"))
        self._lstm = torch_lstm.layer(*map(np.asarray, lstm)).to(task.device)
        head = itertools.product(("relation", "output"), ("kernel", "bias"))
        self._head = [parameter(params[layer][name]) for layer, name in head]
        self._loss = torch_device.compile_anew(_loss) if form.compiled else _loss
        self._autocast = functools.partial(
            torch.autocast, task.device, torch.bfloat16, settings.precision == "bfloat16"
        )

        self._recurrent = [weight for weight in self._lstm.parameters() if weight.requires_grad]
        self._rate, self._momentum = settings.learning_rate, settings.momentum
        self._velocity = torch.zeros_like(self._table)
        dense = [*self._recurrent, *self._head, *([] if form.sparse else [self._table])]
        self._optimizer = torch.optim.SGD(dense, self._rate, self._momentum, fused=True)

    def weights(self) -> list[Tensor]:
        """In the order and the layout of ours."""
        recurrent = [weight.t() for weight in self._recurrent]
        return [weight.detach() for weight in (self._table, *recurrent, *self._head)]

    def run(self, batches: Sequence[tuple[Tensor, ...]]) -> float:
        return float(torch.stack([self._step(*batch) for batch in batches]).mean())

    def _step(self, ids: Tensor, mask: Tensor, lengths: Tensor, targets: Tensor) -> Tensor:
        with self._autocast():
            vectors = functional.embedding(ids, self._table, sparse=self._form.sparse)
            states = torch_lstm.states(self._lstm, vectors, lengths if self._form.packed else None)
            if self._form.compiled:  # One compilation for all batches, with the widths fixed.
                for varying, axes in ((states, [0, 1]), (mask, [0, 1]), (targets, [0])):
                    torch._dynamo.maybe_mark_dynamic(varying, axes)
            loss = self._loss(states, mask, targets, *self._head)
        loss.backward()
        self._optimizer.step()
        self._optimizer.zero_grad()
        if self._form.sparse:
            self._move_table()
        return loss.detach()

    @torch.no_grad()
    def _move_table(self) -> None:
        """`optim.SGD` would keep a sparse velocity, which grows with every step."""
        gradient: Any = self._table.grad
        self._velocity.mul_(self._momentum)
        self._velocity.index_add_(0, gradient._indices()[0], gradient._values())
        self._table.sub_(self._velocity, alpha=self._rate)
        self._table.grad = None
