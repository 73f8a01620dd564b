"""Fractional max pooling, as functions and as modules."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from kiln.torch._autograd import Op, autocast, eager
from kiln.torch._connections import Connected, using
from kiln.torch._errors import require_tensors

Extents = int | Sequence[int]
Ratios = float | Sequence[float]


def _samples_for(rank: int, input: Tensor, given: Tensor | None) -> Tensor | None:
    """None for an input that the server will refuse, with a better message than torch.rand's."""
    if input.ndim not in (rank + 1, rank + 2) or not input.is_floating_point():
        return None
    batch = len(input) if input.ndim == rank + 2 else 1
    if given is None:
        # The very draw that PyTorch makes, so that a seed gives the same windows and the same
        # numbers afterwards.
        shape = (batch, input.shape[-rank - 1], rank)
        return torch.rand(shape, dtype=input.dtype, device=input.device)
    require_tensors(_random_samples=given)
    # Samples for a full batch also serve a shorter last one.
    return (given[:batch] if given.ndim == 3 else given).detach()


def _pool(
    rank: int,
    input: Tensor,
    kernel_size: Extents,
    output_size: Extents | None,
    output_ratio: Ratios | None,
    return_indices: bool,
    samples: Tensor | None,
) -> Any:
    require_tensors(input=input)
    inputs = {"input": autocast(input, ["cpu"])}
    if (samples := _samples_for(rank, input, samples)) is not None:
        inputs["random_samples"] = samples
    outputs = Op(f"fractional_max_pool{rank}d", kept=("mask",))(
        inputs,
        want_kept=return_indices,
        kernel_size=kernel_size,
        output_size=output_size,
        output_ratio=output_ratio if output_size is None else None,
        convention="torch",
    )
    return outputs if return_indices else outputs[0]


@eager
def fractional_max_pool2d(
    input: Tensor,
    kernel_size: Extents,
    output_size: Extents | None = None,
    output_ratio: Ratios | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Any:
    """As `torch.nn.functional.fractional_max_pool2d`."""
    return _pool(2, input, kernel_size, output_size, output_ratio, return_indices, _random_samples)


@eager
def fractional_max_pool2d_with_indices(
    input: Tensor,
    kernel_size: Extents,
    output_size: Extents | None = None,
    output_ratio: Ratios | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """As `fractional_max_pool2d`, with the indices whatever `return_indices` is."""
    output, mask = _pool(2, input, kernel_size, output_size, output_ratio, True, _random_samples)
    return output, mask


@eager
def fractional_max_pool3d(
    input: Tensor,
    kernel_size: Extents,
    output_size: Extents | None = None,
    output_ratio: Ratios | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Any:
    """As `torch.nn.functional.fractional_max_pool3d`."""
    return _pool(3, input, kernel_size, output_size, output_ratio, return_indices, _random_samples)


@eager
def fractional_max_pool3d_with_indices(
    input: Tensor,
    kernel_size: Extents,
    output_size: Extents | None = None,
    output_ratio: Ratios | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """As `fractional_max_pool3d`, with the indices whatever `return_indices` is."""
    output, mask = _pool(3, input, kernel_size, output_size, output_ratio, True, _random_samples)
    return output, mask


class _FractionalMaxPool(Connected):
    _rank: int
    kernel_size: Any
    output_size: Any
    output_ratio: Any
    return_indices: bool
    _random_samples: Tensor | None

    @eager
    def forward(self, input: Tensor) -> Any:
        sizes = (self.kernel_size, self.output_size, self.output_ratio)
        with using(self.connection):
            return _pool(self._rank, input, *sizes, self.return_indices, self._random_samples)


class FractionalMaxPool2d(_FractionalMaxPool, torch.nn.FractionalMaxPool2d):
    """As `torch.nn.FractionalMaxPool2d`."""

    _rank = 2


class FractionalMaxPool3d(_FractionalMaxPool, torch.nn.FractionalMaxPool3d):
    """As `torch.nn.FractionalMaxPool3d`."""

    _rank = 3
