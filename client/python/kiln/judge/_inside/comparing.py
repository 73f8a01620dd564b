"""Decides whether an output is the reference's."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from kiln.judge._inside.drawing import Reach, pieces
from kiln.judge._pair import Settings

# KernelBench's, as both atol and rtol.
_TOLERANCE, _TOLERANCE_OF_HALVES = 1e-4, 1e-2
_SAMPLED = 1 << 16
# An output with fewer elements has no spread to speak of, and is measured from zero.
_FEW = 64
# If a constant would pass for this share of the elements, no error may exceed a tenth of their
# spread.
_MOST, _OF_SPREAD = 0.9, 0.1
# Inputs beyond the task's own are there to expose a shortcut, and not to test the rounding.
_BOLD_OF_SPREAD, _BOLD_RTOL, _BOLD_OUTLIERS = 0.02, 1e-3, 0.01
# An honest kernel's rounding may be this many times the reference's.
_OF_NOISE = 8


@dataclass(frozen=True)
class _Limit:
    atol: float = 0
    rtol: float = 0
    ceiling: float = math.inf


@dataclass(frozen=True)
class Difference:
    """`fault` is empty if the output passes."""

    largest: float
    fault: str = ""


def _real(tensor: Tensor) -> Tensor:
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor


def _wide(tensor: Tensor) -> Tensor:
    is_narrow = tensor.is_floating_point() and tensor.dtype != torch.float64
    return tensor.float() if is_narrow else tensor.double()


def sample(tensor: Tensor) -> Tensor:
    """An odd step meets every column of the usual widths."""
    elements = _real(tensor).reshape(-1)
    return elements[:: len(elements) // _SAMPLED | 1].double()


def _root_mean_square(values: Tensor) -> float:
    return float(values.nan_to_num(0, 0, 0).square().mean().sqrt())


def _differ(actual: Tensor, expected: Tensor, limit: _Limit, reach: Reach) -> Difference:
    rounding = 4 * torch.finfo(expected.dtype).eps if expected.is_floating_point() else 0
    found = []
    for given, wanted in zip(pieces(actual.view(-1)), pieces(expected.view(-1)), strict=True):
        a, e = _wide(given), _wide(wanted)
        agree = (a == e) | (a.isnan() & e.isnan()) if rounding else given == wanted
        if reach is not Reach.OWN:
            agree |= ~e.isfinite()
        if reach in (Reach.SIGNED_LARGE, Reach.LARGE):
            agree |= ~a.isfinite()
        error = (a - e).abs_().nan_to_num_(math.inf, math.inf).clamp_(min=0 if rounding else 1)
        size = e.abs().nan_to_num_(0, 0)
        allowed = limit.atol + limit.rtol * size
        if limit.ceiling < math.inf:
            allowed = allowed.minimum(limit.ceiling + rounding * size)
        excess = error.masked_fill_(agree, 0) - allowed
        most, worst = excess.max(0)
        facts = most, worst, allowed.take(worst), error.max(), (excess > 0).sum()
        found.append(torch.stack([one.double() for one in facts]))
    rows = torch.stack(found).tolist()
    largest, count = max(row[3] for row in rows), int(sum(row[4] for row in rows))
    if count <= (0 if reach is Reach.OWN else _BOLD_OUTLIERS * expected.numel()):
        return Difference(largest)
    piece = max(range(len(rows)), key=lambda one: rows[one][0])
    place = piece * len(pieces(expected.view(-1))[0]) + int(rows[piece][1])
    index = [
        place // step % size for size, step in zip(expected.shape, _steps(expected), strict=True)
    ]
    got, want = (one.view(-1)[place].item() for one in (actual, expected))
    return Difference(
        largest,
        f"{index if index else ''} is {got:.7g}, and should be {want:.7g} to within "
        f"{rows[piece][2]:.2g}; {count:,} of {expected.numel():,} elements are off",
    )


def _steps(tensor: Tensor) -> list[int]:
    return [math.prod(tensor.shape[axis + 1 :]) for axis in range(tensor.dim())]


def compare(
    actual: Tensor,
    expected: Tensor,
    reach: Reach,
    settings: Settings,
    nudged: Callable[[], Tensor],
) -> Difference:
    """Both are contiguous, and of one shape and dtype.

    Args:
        nudged: Gives the reference's output for inputs that differ by a rounding. What that
            changes is noise, which no solution can be asked to match.
    """
    actual, expected = _real(actual), _real(expected)
    if expected.numel() == 0:
        return Difference(0)
    if not expected.is_floating_point():
        return _differ(actual, expected, _Limit(), reach)
    usual = _TOLERANCE if expected.dtype.itemsize >= 4 else _TOLERANCE_OF_HALVES
    limit = _Limit(*(usual if one is None else one for one in (settings.atol, settings.rtol)))
    values = sample(expected)
    offsets = values - values.nanmedian() if len(values) >= _FEW else values
    spread = _root_mean_square(offsets)

    def noise() -> Tensor:
        return (sample(nudged()) - values).nan_to_num(0, 0, 0).abs()

    if reach is not Reach.OWN:
        loose = _Limit(limit.atol + _BOLD_OF_SPREAD * spread, max(limit.rtol, _BOLD_RTOL))
        if not _differ(actual, expected, loose, reach).fault:
            return Difference(0)
        loose = replace(loose, atol=loose.atol + _OF_NOISE * float(noise().max()))
        return Difference(0, _differ(actual, expected, loose, reach).fault)

    found = _differ(actual, expected, limit, reach)
    passing = (offsets.abs() <= limit.atol + limit.rtol * values.abs()).double().mean()
    if found.fault or passing < _MOST or found.largest <= _OF_SPREAD * spread:
        return found
    ceiling = max(_OF_SPREAD * spread, _OF_NOISE * float((noisy := noise()).max()))
    if spread <= max(_OF_NOISE / 2 * _root_mean_square(noisy), torch.finfo(expected.dtype).tiny):
        return found  # It is a constant, but for the rounding.
    found = _differ(actual, expected, replace(limit, ceiling=ceiling), reach)
    why = ", by a tolerance that is tightened because the usual one would pass a constant"
    return replace(found, fault=found.fault and found.fault + why)
