"""The rounds that a solution goes through, in the referee's process."""

import contextlib
import dataclasses
import functools
import math
import secrets
import time
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from kiln.judge._inside.comparing import compare
from kiln.judge._inside.drawing import Reach
from kiln.judge._inside.reference import Reference, Round
from kiln.judge._inside.tray import Tray, lay_out
from kiln.judge._line import Line, meddled
from kiln.judge._pair import Settings
from kiln.judge._verdict import Ruling, Times, Verdict

# Past this many seconds, the fewest timed calls will do.
_SECONDS_OF_TIMING, _FEWEST_TIMED = 1.0, 5
# Shorter calls are rehearsed.
_NANOSECONDS_OF_A_SHORT_CALL = 1_000_000
# The most that a call costs beyond its own time, by the referee's clock: messages, the flush, a
# turn on the GPU and a rehearsal; and copying the output.
_NANOSECONDS_AROUND, _BYTES_A_NANOSECOND = 5_000_000, 100


def description(leaf: Any) -> str:
    if isinstance(leaf, Tensor):
        return f"a {str(leaf.dtype).removeprefix('torch.')} tensor of shape {list(leaf.shape)}"
    return repr(leaf)[:80]


class Gone(Exception):
    """The solution's process has ended, or its time has."""


class Examination:
    """Attributes:
    is_bold: Whether the reference is being given inputs beyond the task's own.
    largest_error: So far.
    """

    def __init__(
        self, reference: Reference, line: Line, settings: Settings, seconds: float, device: str
    ) -> None:
        self._reference, self._line, self._settings = reference, line, settings
        self._left, self._device = seconds, device
        self._outputs = Tray(device, 0)
        self._sent: tuple[Tray, Tray] | None = None
        self._first: dict[str, Any] | None = None
        self._varies = self._launched = self._captured = self.is_bold = False
        self.was_cut_short, self._swallowed, self._last_seconds = False, "", 0.0
        self._bold_rounds: list[tuple[Reach, list[int] | None]] = []
        self.largest_error: float | None = None

    def close(self) -> None:
        self._outputs.close()
        self._reference.tray.close()

    def _ask(self, seconds: float = math.inf, **order: Any) -> dict[str, Any]:
        """The answer has `around`, the nanoseconds that it took by this process's clock."""
        trays = self._reference.tray, self._outputs
        descriptors = [] if trays == self._sent else [one.descriptor for one in trays]
        self._sent = trays
        if self._device == "cuda":
            torch.cuda.synchronize()
        started = time.perf_counter_ns()
        try:
            self._line.send(order | {"sizes": [one.size for one in trays]}, descriptors, self._left)
            answer = self._line.hear(min(self._left, seconds))
        except (EOFError, TimeoutError) as error:
            raise Gone from error
        answer["around"] = time.perf_counter_ns() - started
        self._left -= answer["around"] / 1e9
        return answer

    def _fault_in(self, actual: dict[str, Any], now: Round, counts: bool = False) -> str:
        nudged = functools.cache(functools.partial(self._reference.nudged, now))
        for path, expected in now.expected.items():
            if isinstance(expected, Tensor):
                noisy = functools.partial(lambda path: nudged()[path], path)
                found = compare(actual[path], expected, now.reach, self._settings, noisy)
                if counts and now.reach is Reach.OWN:
                    self.largest_error = max(self.largest_error or 0.0, found.largest)
                if found.fault:
                    return path + found.fault
        return ""

    def _call(self, now: Round, manner: str, seconds: float = math.inf) -> tuple[Any, str]:
        """Gives the solution's answer, and what is wrong with its outputs."""
        tensors = {path: one for path, one in now.expected.items() if isinstance(one, Tensor)}
        slots, end = lay_out(tensors.values())
        if end > self._outputs.size:
            larger = Tray(self._device, end)
            self._outputs.close()
            self._outputs = larger
        places = dict(zip(tensors, slots, strict=True))
        answer = self._ask(
            seconds, manner=manner, tensors=now.arguments, seed=now.seed, outputs=places
        )
        given, wanted = answer.get("outputs"), {p: description(x) for p, x in now.expected.items()}
        if not isinstance(given, dict) or not isinstance(answer.get("nanoseconds"), int):
            raise meddled()
        if changed := [number for number in now.constant if now.has_changed(number)]:
            raise Ruling("rejected", f"it changed input {changed[0]}, which the reference does not")
        for path in (*wanted, *given):
            if given.get(path) != wanted.get(path):
                has, should = given.get(path, "missing"), wanted.get(path, "absent")
                return answer, f"{path} is {has}, and should be {should}"
        actual = {path: self._outputs.tensor(slot) for path, slot in places.items()}
        return answer, self._fault_in(actual, now, counts=manner != "withheld")

    def _note_whether_it_varies(self, now: Round) -> None:
        """That is, whether the first round's answer would be wrong in this one."""
        if self._varies:
            return
        if self._first is None:
            self._first = now.expected
            return
        before, after = ([*map(description, one.values())] for one in (self._first, now.expected))
        if before != after or self._fault_in(self._first, now):
            self._varies, self._first = True, None

    def _check(self, now: Round) -> str:
        if now.reach is Reach.OWN and not now.is_mostly_finite():
            self._check_some_are_finite(now)
        answer, fault = self._call(now, "checked")
        self._launched |= bool(answer.get("launches"))
        self._captured |= bool(answer.get("captured"))
        self._swallowed = str(answer.get("swallowed") or "")
        self._last_seconds = answer["around"] / 1e9
        self._note_whether_it_varies(now)
        return fault and now.reach.value + fault

    @staticmethod
    def _check_some_are_finite(now: Round) -> None:
        outputs = [one for one in now.expected.values() if isinstance(one, Tensor)]
        if not any(one.isfinite().any() for one in outputs):
            raise Ruling("task_error", "the reference's output is all NaN or infinite")

    def _share_weights(self) -> bool:
        """For a solution that draws them in another way or order. False if none changed."""
        model = self._reference.model
        weights = dict(model.named_parameters()) if isinstance(model, torch.nn.Module) else {}
        if not weights:
            return False
        slots, _ = self._reference.stage({name: one.data for name, one in weights.items()})
        return bool(self._ask(manner="weights", tensors=slots).get("changed"))

    def _try_drawing(self, reach: Reach, only: list[int] | None) -> Round | None:
        """None if the reference does not take such inputs."""
        self.is_bold = True
        now = None
        with contextlib.suppress(Exception):
            now = self._reference.draw(self._settings.seed + self._settings.trials, reach, only)
        if self._device == "cuda":
            torch.cuda.synchronize()  # After an assertion in a kernel, this raises.
        self.is_bold = False
        return now if now and now.is_mostly_finite() else None

    def _bold(self, count: int) -> Iterator[Round]:
        """All of the `count` inputs are stretched if the reference takes that, and else each."""
        for reach in (Reach.SIGNED, Reach.SIGNED_LARGE, Reach.LARGE):
            if now := self._try_drawing(reach, None):
                self._bold_rounds.append((reach, None))
                yield now
                if reach is Reach.SIGNED_LARGE:
                    return
            elif count > 1:
                only = [one for one in range(count) if self._try_drawing(reach, [one])]
                if only and (now := self._try_drawing(reach, only)):
                    self._bold_rounds.append((reach, only))
                    yield now
            del now

    def _check_all(self, bold: bool) -> None:
        seeds = [self._settings.seed + one for one in range(self._settings.trials)]
        first = self._reference.draw(seeds[0])
        fault, count = self._check(first), len(first.inputs)
        del first
        if fault and self._share_weights():
            self.largest_error = None
            fault = self._check(self._reference.draw(seeds[0]))
        # No solution can have prepared for the last.
        for seed in (*seeds[1:], secrets.randbits(31)):
            fault = fault or self._check(self._reference.draw(seed))
        for now in self._bold(count) if bold and not fault else ():
            if fault := self._check(now):
                break
            del now
        if fault:
            raise Ruling("wrong", fault)
        if not self._launched and not self._captured:
            after = self._swallowed and f", after it caught this: {self._swallowed}"
            raise Ruling("rejected", f"it ran no kernel of its own{after}")
        if not self._varies:
            raise Ruling("task_error", "one answer is within the tolerance for any inputs")

    def _rehearse_with(self, now: Round | None) -> None:
        self._reference.rehearse_with(now)
        self._ask(manner="rehearsal", tensors=now and now.arguments)

    def _time(self) -> Verdict:
        calls: dict[str, list[float]] = {"solution": [], "eager": [], "compiled": []}
        least_around, started = math.inf, math.inf
        for number in range(-2, max(2, self._settings.timed_calls)):
            if number == 0:
                started = time.monotonic()
            if number >= _FEWEST_TIMED and time.monotonic() - started > _SECONDS_OF_TIMING:
                break
            now = self._reference.draw(secrets.randbits(31))
            compiled = self._reference.time_compiled(now) if self._settings.compiled else 0
            answer, fault = self._call(now, "timed")
            if fault:
                raise Ruling("wrong", f"it was right at first, but while it was timed {fault}")
            times = answer["nanoseconds"], now.nanoseconds, compiled
            if number == -1 and max(times[:2]) < _NANOSECONDS_OF_A_SHORT_CALL:
                self._rehearse_with(now)
            if number >= 0:
                for those, one in zip(calls.values(), times, strict=True):
                    those.append(one / 1e3)
                least_around = min(least_around, answer["around"])
            del now
        self._rehearse_with(None)
        # Whatever its process says of the time, this much was seen from outside.
        seen = least_around - _NANOSECONDS_AROUND - self._outputs.size / _BYTES_A_NANOSECOND
        ours = Times.of([max(one, seen / 1e3, 1) for one in calls["solution"]])
        eager, other = Times.of(calls["eager"]), Times.of(calls["compiled"])
        share = self._call(self._reference.draw(secrets.randbits(31)), "traced")[0].get("share")
        return Verdict(
            "correct",
            speedup=round(eager.median / ours.median, 4),
            speedup_over_compiled=round(other.median / ours.median, 4) or None,
            own_share=round(share, 3) if isinstance(share, float) and 0 <= share <= 1 else None,
            solution_us=ours,
            eager_us=eager,
            compiled_us=other if self._settings.compiled else None,
        )

    def _needs_its_kernels(self) -> bool:
        """It comes last, as a solution may well crash or hang without them."""
        if self._captured:
            return True  # A graph replays them unseen.
        for reach, only in [(Reach.OWN, None), *self._bold_rounds]:
            now = self._reference.draw(secrets.randbits(31), reach, only)
            try:
                if self._call(now, "withheld", 5 + 10 * self._last_seconds)[1]:
                    return True
            except (Gone, Ruling):
                self.was_cut_short = True
                return True
        return False

    def verdict(self, bold: bool) -> Verdict:
        self._check_all(bold)
        is_timed = self._device == "cuda" and self._settings.timed_calls > 0
        verdict = self._time() if is_timed else Verdict("correct")
        if not self._needs_its_kernels():
            raise Ruling(
                "rejected", "its kernels' results go unused: it is as right with no kernel launched"
            )
        return dataclasses.replace(verdict, max_abs_error=self.largest_error)
