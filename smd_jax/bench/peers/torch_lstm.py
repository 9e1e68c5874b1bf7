"""`torch.nn.LSTM`, which is oneDNN on a CPU and cuDNN on a GPU, on our parameters."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from smd_jax.bench.contest import Contender
from smd_jax.bench.peers import torch_device
from smd_jax.bench.suites.kernels import Inputs


def contenders(inputs: Inputs, device: str) -> list[Contender]:
    forms = ["padded"] if inputs.masks[0].all() else ["padded", "packed"]
    return [_contender(inputs, form, device) for form in forms]


def layer(input_kernel: np.ndarray, hidden_kernel: np.ndarray, bias: np.ndarray) -> torch.nn.LSTM:
    """It has two biases where we have one, so the second stays at zero."""
    lstm = torch.nn.LSTM(len(input_kernel), len(hidden_kernel))
    values = (input_kernel.T, hidden_kernel.T, bias, 0 * bias)
    lstm.load_state_dict(dict(zip(lstm.state_dict(), map(torch.tensor, values), strict=True)))
    lstm.bias_hh_l0.requires_grad_(False)  # type: ignore[operator]
    return lstm


def states(lstm: torch.nn.LSTM, vectors: Tensor, lengths: Tensor | None) -> Tensor:
    """Time comes first. With `lengths` it packs; without, it runs on over the padding."""
    if lengths is None:
        return lstm(vectors)[0]
    packed = pack_padded_sequence(vectors, lengths.clamp(min=1), enforce_sorted=False)
    return pad_packed_sequence(lstm(packed)[0], total_length=len(vectors))[0]


def _contender(inputs: Inputs, form: str, device: str) -> Contender:
    backward = inputs.cotangent is not None

    def time_first(values: np.ndarray, needs_grad: bool = False) -> Tensor:
        """PyTorch's own layout, so that it transposes nothing."""
        values = np.ascontiguousarray(values.swapaxes(0, 1))
        return torch_device.tensor(values, inputs.precision, device, needs_grad)

    [real], vectors = inputs.masks, time_first(inputs.arguments[0], backward)
    lstm = layer(*inputs.arguments[1:]).to(vectors)
    weights = [weight for weight in lstm.parameters() if weight.requires_grad]
    lengths = torch.tensor(real.sum(1)) if form == "packed" else None
    mask = time_first(real[..., None]) if form == "padded" and not real.all() else None
    cotangent = None if inputs.cotangent is None else time_first(inputs.cotangent)

    def run() -> list[Tensor]:
        with torch.inference_mode(not backward):
            result = states(lstm, vectors, lengths)
            result = result if mask is None else result * mask
        if not backward:
            return [result.transpose(0, 1)]
        of_vectors, *of_weights = torch.autograd.grad(result, [vectors, *weights], cotangent)
        by_text = [x.transpose(0, 1) for x in (result.detach(), of_vectors)]
        return [*by_text, *(x.t() for x in of_weights)]

    return torch_device.contender("torch", run, form, device)
