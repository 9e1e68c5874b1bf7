"""The factored layer in PyTorch, written in several ways so that the best can be kept.

The workloads have no padding, so one form ignores the masks, which ours cannot. The others multiply
by them: they need not survive NaN in padding.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from smd_jax.bench.contest import Contender
from smd_jax.bench.peers import torch_device
from smd_jax.bench.suites.kernels import Inputs

Form = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]


def _pairs(a_mask: Tensor, b_mask: Tensor) -> Tensor:
    return (a_mask.sum(1, keepdim=True) * b_mask.sum(1, keepdim=True)).clamp(min=1)


def _weighted(a: Tensor, b: Tensor, a_mask: Tensor, b_mask: Tensor) -> Tensor:
    real = (a_mask[:, :, None] & b_mask[:, None, :])[..., None]
    return (torch.relu(a[:, :, None] + b[:, None, :]) * real).sum((1, 2)) / _pairs(a_mask, b_mask)


def _unmasked(a: Tensor, b: Tensor, a_mask: Tensor, b_mask: Tensor) -> Tensor:
    return (a[:, :, None] + b[:, None]).relu_().sum((1, 2)) / (a.shape[1] * b.shape[1])


def _two_sums(a: Tensor, b: Tensor, a_mask: Tensor, b_mask: Tensor) -> Tensor:
    rows = (torch.relu(a[:, :, None] + b[:, None, :]) * b_mask[:, None, :, None].to(a)).sum(2)
    return (rows * a_mask[..., None]).sum(1) / _pairs(a_mask, b_mask)


def sunk(a: Tensor, b: Tensor, a_mask: Tensor, b_mask: Tensor) -> Tensor:
    """Puts padding far below zero, where the ReLU drops it, so no mask is as large as the pairs."""
    a, b = a.masked_fill(~a_mask[..., None], -1e30), b.masked_fill(~b_mask[..., None], -1e30)
    return (a[:, :, None] + b[:, None]).relu_().sum((1, 2)) / _pairs(a_mask, b_mask)


FORMS: dict[str, Form] = {"weighted": _weighted, "unmasked": _unmasked, "two sums": _two_sums}


def eager(inputs: Inputs, device: str) -> list[Contender]:
    """With nothing fused, every mask is one more pass, so only the form without them runs."""
    return [_contender("torch", _layer, inputs, "unmasked", device)]


def compiled(inputs: Inputs, device: str) -> list[Contender]:
    torch.compiler.reset()  # Past a few shapes of one function, PyTorch would stop compiling it.
    layers = {form: torch_device.compile_anew(_layer, dynamic=False) for form in FORMS}
    return [_contender("torch.compile", layers[form], inputs, form, device) for form in FORMS]


def _layer(form: Form, masks: list[Tensor], a: Tensor, b: Tensor, *layer: Tensor) -> Tensor:
    if layer:
        (kernel, bias), width = layer, a.shape[-1]
        a = torch.nn.functional.linear(a, kernel[:width].T, bias)
        b = b @ kernel[width:]
    return form(a, b, *masks)


def _contender(
    name: str, layer: Callable[..., Tensor], inputs: Inputs, form: str, device: str
) -> Contender:
    backward = inputs.cotangent is not None
    kind = inputs.precision, device
    arguments = [torch_device.tensor(x, *kind, backward) for x in inputs.arguments]
    masks = [torch.tensor(x, device=device) for x in inputs.masks]
    cotangent = None if inputs.cotangent is None else torch_device.tensor(inputs.cotangent, *kind)

    def run() -> list[Tensor]:
        result = layer(FORMS[form], masks, *arguments)
        gradients = torch.autograd.grad(result, arguments, cotangent) if backward else ()
        return [result.detach(), *gradients]

    return torch_device.contender(name, run, form, device)
