"""Max unpooling, as functions and as modules."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from kiln.torch._autograd import Op, autocast, eager
from kiln.torch._connections import Connected, using
from kiln.torch._errors import require_tensors

Extents = int | Sequence[int]


def _unpool(
    rank: int,
    input: Tensor,
    indices: Tensor,
    kernel_size: Extents,
    stride: Extents | None,
    padding: Extents,
    output_size: Extents | None,
) -> Tensor:
    require_tensors(input=input, indices=indices)
    if isinstance(output_size, Sequence) and len(output_size) == rank + 2:
        # PyTorch ignores the batch and the channels, where the server would check them.
        output_size = output_size[2:]
    return Op(f"max_unpool{rank}d", unread=("input",))(
        {"input": autocast(input, ["cpu"]), "indices": indices},
        kernel_size=kernel_size,
        stride=stride,
        padding=padding,
        output_size=output_size,
    )[0]


@eager
def max_unpool1d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Extents,
    stride: Extents | None = None,
    padding: Extents = 0,
    output_size: Extents | None = None,
) -> Tensor:
    """As `torch.nn.functional.max_unpool1d`. Of duplicate indices, the last wins."""
    return _unpool(1, input, indices, kernel_size, stride, padding, output_size)


@eager
def max_unpool2d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Extents,
    stride: Extents | None = None,
    padding: Extents = 0,
    output_size: Extents | None = None,
) -> Tensor:
    """As `torch.nn.functional.max_unpool2d`. Of duplicate indices, the last wins."""
    return _unpool(2, input, indices, kernel_size, stride, padding, output_size)


@eager
def max_unpool3d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Extents,
    stride: Extents | None = None,
    padding: Extents = 0,
    output_size: Extents | None = None,
) -> Tensor:
    """As `torch.nn.functional.max_unpool3d`. Of duplicate indices, the last wins."""
    return _unpool(3, input, indices, kernel_size, stride, padding, output_size)


class _MaxUnpool(Connected):
    _rank: int
    kernel_size: Any
    stride: Any
    padding: Any

    @eager
    def forward(self, input: Tensor, indices: Tensor, output_size: Extents | None = None) -> Tensor:
        with using(self.connection):
            return _unpool(
                self._rank, input, indices, self.kernel_size, self.stride, self.padding, output_size
            )


class MaxUnpool1d(_MaxUnpool, torch.nn.MaxUnpool1d):
    """As `torch.nn.MaxUnpool1d`."""

    _rank = 1


class MaxUnpool2d(_MaxUnpool, torch.nn.MaxUnpool2d):
    """As `torch.nn.MaxUnpool2d`."""

    _rank = 2


class MaxUnpool3d(_MaxUnpool, torch.nn.MaxUnpool3d):
    """As `torch.nn.MaxUnpool3d`."""

    _rank = 3
