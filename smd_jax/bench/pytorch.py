"""The factored layer under `torch.compile`, written in several ways so that the best can be kept.

The workloads have no padding, so one form ignores the masks, which ours cannot. The others multiply
by them: they need not survive NaN in padding.
"""

import functools
import types
from collections.abc import Callable

import torch
from torch import Tensor

from smd_jax.bench.workload import Contender, Workload

Form = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]


def _pairs(a_mask: Tensor, b_mask: Tensor) -> Tensor:
    return (a_mask.sum(1, keepdim=True) * b_mask.sum(1, keepdim=True)).clamp(min=1)


def _weighted(a: Tensor, b: Tensor, a_mask: Tensor, b_mask: Tensor) -> Tensor:
    real = (a_mask[:, :, None] & b_mask[:, None, :])[..., None]
    return (torch.relu(a[:, :, None] + b[:, None, :]) * real).sum((1, 2)) / _pairs(a_mask, b_mask)


def _unmasked(a: Tensor, b: Tensor, a_mask: Tensor, b_mask: Tensor) -> Tensor:
    return torch.relu(a[:, :, None] + b[:, None]).mean((1, 2))


def _two_sums(a: Tensor, b: Tensor, a_mask: Tensor, b_mask: Tensor) -> Tensor:
    rows = (torch.relu(a[:, :, None] + b[:, None, :]) * b_mask[:, None, :, None].float()).sum(2)
    return (rows * a_mask[..., None]).sum(1) / _pairs(a_mask, b_mask)


FORMS: dict[str, Form] = {"weighted": _weighted, "unmasked": _unmasked, "two sums": _two_sums}


def cannot_compile(device: str) -> str | None:
    """Why not, if so. Trying also keeps PyTorch's start-up out of the first compile time."""
    try:
        torch.compile(lambda x: x + 1)(torch.ones(16, device=device))
    except Exception as error:  # Its type varies with what is missing: a compiler, CUDA, Triton.
        return str(error).partition("\n")[0] or type(error).__name__
    return None


def contenders(workload: Workload, device: str) -> list[Contender]:
    torch.compiler.reset()  # Past a few shapes of one function, PyTorch would stop compiling it.
    return [_contender(workload, form, device) for form in FORMS]


def _layer(form: Form, masks: list[Tensor], a: Tensor, b: Tensor, *layer: Tensor) -> Tensor:
    if layer:
        (kernel, bias), width = layer, a.shape[-1]
        a = torch.nn.functional.linear(a, kernel[:width].T, bias)
        b = b @ kernel[width:]
    return form(a, b, *masks)


def _contender(workload: Workload, form: str, device: str) -> Contender:
    tensor = functools.partial(torch.tensor, device=device)
    values, mask_values, cotangent_values = workload.arrays()
    arguments = [tensor(x, requires_grad=workload.backward) for x in values]
    masks, cotangent = [tensor(x) for x in mask_values], tensor(cotangent_values)
    # Compiled code is cached by code object. With its own, a form never tries another's guards.
    own_layer = types.FunctionType(_layer.__code__.replace(), globals())
    compiled = torch.compile(own_layer, dynamic=False, fullgraph=True)

    def run() -> list[Tensor]:
        result = compiled(FORMS[form], masks, *arguments)
        gradients = torch.autograd.grad(result, arguments, cotangent) if workload.backward else ()
        if device == "cuda":
            torch.cuda.synchronize()
        return [result.detach(), *gradients]

    return Contender("torch.compile", run, form)
