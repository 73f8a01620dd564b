"""The inverse error function."""

import torch
from torch import Tensor

from kiln._errors import InvalidArgumentError, warn
from kiln.torch._autograd import Op, autocast, eager
from kiln.torch._connections import get_connection
from kiln.torch._errors import as_runtime_errors, require_tensors


@eager
def erfinv(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """As `torch.erfinv`."""
    require_tensors(input=input)
    if not input.is_floating_point() and not input.is_complex():
        input = input.to(torch.get_default_dtype())
    if out is None:
        return Op("erfinv")({"input": autocast(input, ["cuda"])})[0]
    require_tensors(out=out)
    with as_runtime_errors():
        _get_ready(out, input)
        destination = out.detach() if out.dtype == input.dtype else None
        result = get_connection(input.device).ops.erfinv(input, out=destination)
    return out.copy_(result) if destination is None else out


def _get_ready(out: Tensor, input: Tensor) -> None:
    if torch.is_grad_enabled() and (input.requires_grad or out.requires_grad):
        raise InvalidArgumentError(
            "erfinv was given out and a tensor that requires grad, but autograd cannot follow that "
            "write; leave out `out`, or use torch.no_grad()",
            subject="out",
        )
    if not torch.can_cast(input.dtype, out.dtype):
        raise InvalidArgumentError(f"out is {out.dtype}; expected a float type", subject="out")
    if out.shape != input.shape:
        if out.numel():
            warn(f"out was resized from {list(out.shape)} to {list(input.shape)}")
        out.resize_(input.shape)
