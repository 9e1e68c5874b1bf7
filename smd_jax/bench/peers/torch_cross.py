"""Fine-tuning a cross-encoder in PyTorch, as the `cross` preset does."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor
from torch.nn import functional

from smd_jax.batching.encoded import Rows
from smd_jax.batching.joining import SECOND_PART
from smd_jax.bench.contest import Contender
from smd_jax.models.network import Network
from smd_jax.models.settings import Settings
from smd_jax.training.trainer import Examples

Inputs = dict[str, Tensor]


def contenders(
    network: Network, examples: Examples, steps: Sequence[Rows], settings: Settings, device: str
) -> list[Contender]:
    """Each batch is cut to its longest pair, and is on the device before the clock starts."""
    tensor = functools.partial(torch.tensor, device=device)
    batches = []
    for rows in steps:
        batch: Any = examples.pairs.batch(rows, len(rows), int(examples.pairs.lengths[rows].max()))
        inputs = {"input_ids": batch.ids, "attention_mask": batch.mask}
        if network.encoder.shape and network.encoder.shape.second_type:
            inputs["token_type_ids"] = batch.kinds & SECOND_PART > 0
        inputs = {name: tensor(x[:, 0].astype(np.int64)) for name, x in inputs.items()}
        batches.append((inputs, tensor(examples.targets[rows].astype(np.int64))))
    learner = _Learner(network, settings, device)

    def run() -> None:
        float(sum(learner.step(*batch) for batch in batches))

    def check() -> list[Tensor]:
        """The logits before training, with no dropout."""
        with torch.no_grad():
            logits = learner.eval()(batches[0][0])
        learner.train()
        run()
        return [logits]

    return [Contender("torch", run, "fused AdamW", check=check)]


class _Learner(torch.nn.Module):
    """As in ours, the embeddings are frozen and the attention weights have no dropout."""

    def __init__(self, network: Network, settings: Settings, device: str) -> None:
        super().__init__()
        transformers.logging.disable_progress_bar()
        transformers.logging.set_verbosity_error()
        config = transformers.AutoConfig.from_pretrained(str(settings.encoder))
        config.attention_probs_dropout_prob = config.attention_dropout = 0.0
        self.encoder = transformers.AutoModel.from_pretrained(str(settings.encoder), config=config)
        self.encoder.embeddings.requires_grad_(False)
        self.kernel, self.bias = (
            torch.nn.Parameter(torch.tensor(np.asarray(network.params["output"][name])))
            for name in ("kernel", "bias")
        )
        self.to(device)
        trained = [weight for weight in self.parameters() if weight.requires_grad]
        self._optimizer = torch.optim.AdamW(trained, settings.encoder_learning_rate, fused=True)
        self._autocast = functools.partial(
            torch.autocast, device, torch.bfloat16, settings.precision == "bfloat16"
        )

    def forward(self, inputs: Inputs) -> Tensor:
        states, mask = self.encoder(**inputs).last_hidden_state, inputs["attention_mask"][..., None]
        return (states * mask).sum(1) / mask.sum(1) @ self.kernel + self.bias

    def step(self, inputs: Inputs, targets: Tensor) -> Tensor:
        with self._autocast():
            loss = functional.cross_entropy(self(inputs), targets)
        loss.backward()
        self._optimizer.step()
        self._optimizer.zero_grad()
        return loss.detach()
