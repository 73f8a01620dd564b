"""Draws a task's inputs, and takes them beyond its own range to expose shortcuts."""

import enum
import random
import types
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from kiln.judge._inside.models import placed, seed_all
from kiln.judge._inside.tray import flat

_PIECE = 1 << 24
_FACTOR = 8


class Reach(enum.Enum):
    """The values say which inputs a fault showed on."""

    OWN = ""
    SIGNED = "with some of the task's inputs negated, "
    SIGNED_LARGE = f"with the task's inputs times {_FACTOR} and some negated, "
    LARGE = f"with the task's inputs times {_FACTOR}, "


def pieces(elements: Tensor) -> Sequence[Tensor]:
    """So that temporaries stay small."""
    return elements.split(_PIECE)  # type: ignore[no-any-return, no-untyped-call]


class Draws:
    def __init__(self, task: types.ModuleType, device: str, precision: str | None) -> None:
        self._task, self._device, self._precision = task, device, precision
        self._on_device = device == "cuda"

    def draw(self, seed: int) -> list[Any]:
        """On the GPU if the task allows, as the host takes seconds for each gigabyte."""
        seed_all(seed)
        if self._on_device:
            try:
                with torch.device(self._device):
                    return self._placed(self._task.get_inputs())
            except (RuntimeError, TypeError):
                self._on_device = False
                seed_all(seed)
        return self._placed(self._task.get_inputs())

    def _placed(self, inputs: Any) -> list[Any]:
        if not isinstance(inputs, list | tuple):
            raise TypeError(f"get_inputs gave a {type(inputs).__name__}; expected a list")
        return list(placed(inputs, self._device, self._precision))


def is_continuous(tensor: Tensor) -> bool:
    """Whole numbers may be labels or a mask, whatever their dtype."""
    return tensor.is_floating_point() and bool(pieces(flat(tensor))[0].frac().nan_to_num().any())


def has_one_sign(tensor: Tensor) -> bool:
    least, most = pieces(flat(tensor))[0].aminmax()
    return bool(least >= 0 or most <= 0)


def stretch(tensor: Tensor, reach: Reach) -> None:
    """By a function of the value alone, which keeps a matrix's zeros and its symmetry."""
    if reach in (Reach.SIGNED, Reach.SIGNED_LARGE) and has_one_sign(tensor):
        for piece in pieces(flat(tensor)):
            odd = (piece.float().frexp().mantissa * 128).floor_() % 2
            piece *= 1 - 2 * odd
    if reach in (Reach.SIGNED_LARGE, Reach.LARGE):
        tensor *= _FACTOR


def vary(tensor: Tensor, seed: int) -> None:
    """For a task that draws the same every time, whose answer could be remembered."""
    tensor *= random.Random(seed).uniform(0.5, 1)


def nudge(tensor: Tensor) -> None:
    """By about a unit in the last place."""
    for piece in pieces(flat(tensor)):
        piece *= 1 + 2 * torch.finfo(piece.dtype).eps * torch.rand_like(piece).round_().sub_(0.5)
