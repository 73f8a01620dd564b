"""The task's side of a round: its inputs on a tray, and its model's answer to them."""

import contextlib
import copy
import secrets
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from kiln.judge._inside import drawing, models
from kiln.judge._inside.comparing import sample
from kiln.judge._inside.drawing import Reach
from kiln.judge._inside.tray import ALIGNMENT, Slot, Tray, flat, lay_out
from kiln.judge._pair import Pair

# How many addresses an input may have.
_PLACES = 2048


@dataclass
class Round:
    """`arguments` has a Slot for each tensor. `inputs` are those on the tray, `drawn` a copy."""

    seed: int
    reach: Reach
    arguments: Any
    inputs: list[Tensor]
    drawn: list[Tensor]
    expected: dict[str, Any]
    nanoseconds: int = 0
    # Of the inputs, those that the reference leaves as they are.
    constant: Sequence[int] = ()

    def has_changed(self, number: int) -> bool:
        now, before = (flat(one[number]).view(torch.uint8) for one in (self.inputs, self.drawn))
        pairs = zip(drawing.pieces(now), drawing.pieces(before), strict=True)
        return not all(torch.equal(*pair) for pair in pairs)

    def restore(self) -> None:
        for tensor, drawn in zip(self.inputs, self.drawn, strict=True):
            tensor.copy_(drawn)

    def is_mostly_finite(self) -> bool:
        outputs = [one for one in self.expected.values() if isinstance(one, Tensor) and one.numel()]
        return all(2 * sample(one).isfinite().double().mean() >= 1 for one in outputs)


@contextlib.contextmanager
def neighbours_forgotten(pair: Pair) -> Iterator[None]:
    """The next task may have a neighbour of the same name."""
    path, before = list(sys.path), set(sys.modules)
    try:
        yield
    finally:
        sys.path[:] = path
        for name in set(sys.modules) - before:
            file = vars(sys.modules[name]).get("__file__") or ""
            if str(Path(file).parents[name.count(".")] if file else None) == pair.task.folder:
                del sys.modules[name]


class Reference:
    """Attributes:
    tray: Has the inputs. It is replaced if they outgrow it.
    """

    def __init__(self, pair: Pair, device: str, stopwatch: models.Stopwatch) -> None:
        task, precision = models.import_task(pair), pair.settings.precision
        self._device, self._stopwatch = device, stopwatch
        model = models.construct(task.Model, models.init_inputs(pair, task, device), pair)
        self.model = models.placed(model, device, precision)
        self._draws = drawing.Draws(task, device, precision)
        self._first_draw: list[Tensor] | None = None
        self._compiled: Any = None
        self._rehearsal: Any = None
        self.tray = Tray(device, 0)

    def stage(self, values: Any) -> tuple[Any, list[Tensor]]:
        """Puts their tensors on the tray, at new addresses."""
        tensors = [one for one in tree_leaves(values) if isinstance(one, Tensor)]
        slots, end = lay_out(tensors, ALIGNMENT * secrets.randbelow(_PLACES))
        if end > self.tray.size:
            larger = Tray(self._device, end + ALIGNMENT * _PLACES)
            self.tray.close()
            self.tray = larger
        staged = [
            self.tray.tensor(slot).copy_(one) for slot, one in zip(slots, tensors, strict=True)
        ]
        remaining = iter(slots)
        return tree_map_only(Tensor, lambda _: next(remaining), values), staged

    def _repeats_itself(self, inputs: list[Tensor]) -> bool:
        starts = [flat(one)[:256].clone() for one in inputs]
        if self._first_draw is None:
            self._first_draw = starts
            return False
        return all(map(torch.equal, starts, self._first_draw))

    def _call(self, model: Any, now: Round) -> tuple[dict[str, Any], int]:
        inputs = tree_map_only(Slot, self.tray.tensor, now.arguments)
        output, nanoseconds = self._stopwatch(model, inputs, now.seed, self._rehearsal)
        found = dict(models.leaves(output))
        for path, leaf in found.items():
            if isinstance(leaf, Tensor):
                # It may be a view of an input, or of the model's state.
                found[path] = torch.empty(leaf.shape, dtype=leaf.dtype, device=self._device).copy_(
                    leaf
                )
            elif not isinstance(leaf, int | str | None):
                raise TypeError(f"its {path} is a {type(leaf).__name__}, which cannot be compared")
        return found, nanoseconds

    def draw(self, seed: int, reach: Reach = Reach.OWN, only: Sequence[int] | None = None) -> Round:
        """`only` has the numbers of the inputs that are to be stretched, if not all."""
        arguments, inputs = self.stage(self._draws.draw(seed))
        repeats = self._repeats_itself(inputs)
        for number, tensor in enumerate(inputs if repeats or reach is not Reach.OWN else ()):
            if drawing.is_continuous(tensor):
                if repeats:
                    drawing.vary(tensor, seed)
                if only is None or number in only:
                    drawing.stretch(tensor, reach)
        # With the inputs' own seed, a dropout's mask would follow their values.
        own_seed = hash((seed, 1)) % 2**31
        now = Round(own_seed, reach, arguments, inputs, [one.clone() for one in inputs], {})
        now.expected, now.nanoseconds = self._call(self.model, now)
        now.constant = [number for number in range(len(inputs)) if not now.has_changed(number)]
        if len(now.constant) < len(inputs):
            now.restore()
        return now

    def rehearse_with(self, now: Round | None) -> None:
        """From now on, each call follows one on this round's inputs."""
        self._rehearsal = now and models.copies(
            tree_map_only(Slot, self.tray.tensor, now.arguments)
        )

    def nudged(self, now: Round) -> dict[str, Any]:
        now.restore()
        for tensor in filter(drawing.is_continuous, now.inputs):
            drawing.nudge(tensor)
        try:
            return self._call(copy.deepcopy(self.model), now)[0]
        finally:
            now.restore()

    def time_compiled(self, now: Round) -> int:
        if self._compiled is None:
            torch.compiler.reset()
            self._compiled = torch.compile(copy.deepcopy(self.model))
        try:
            return self._call(self._compiled, now)[1]
        finally:
            now.restore()
