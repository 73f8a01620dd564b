"""Judges a soak: which errors its own faults explain, and whether anything grew."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from soaking.clients import Failure
from soaking.server import Usage

# A kill is noted a moment before the worker is dead, and the server hears of it later still.
_SECONDS_TO_DIE = 2


class Growth(NamedTuple):
    what: str
    before: float
    after: float
    allowed: float

    @property
    def is_flat(self) -> bool:
        return self.after <= self.allowed

    def __str__(self) -> str:
        figures = f"{self.before:9.0f}{self.after:9.0f}{self.allowed:9.0f}"
        return f"{self.what:44}{figures}{'' if self.is_flat else '  GREW'}"


def _compare(
    what: str, before: Iterable[float], after: Iterable[float], share: float, slack: Usage
) -> list[Growth]:
    names = ("MiB", "descriptors", "threads")
    return [
        Growth(f"{what}, {name}", early, late, early * (1 + share) + extra)
        for name, early, late, extra in zip(names, before, after, slack, strict=True)
    ]


def growth_under_load(what: str, samples: Sequence[Usage]) -> list[Growth]:
    """Compares the medians of the first and last thirds. These move with what clients are doing."""
    third = len(samples) // 3
    before, after = (
        map(statistics.median, zip(*part, strict=True))
        for part in (samples[:third], samples[-third:])
    )
    return _compare(what, before, after, 0.2, Usage(16, 16, 16))


def growth_at_rest(what: str, before: Usage, after: Usage) -> list[Growth]:
    """With no clients, only the pools of compilers and of gRPC's threads may differ."""
    memory = _compare(what, before, after, 0.2, Usage(16, 0, 0))[0]
    return [memory, *_compare(what, before, after, 0, Usage(0, 8, 16))[1:]]


@dataclass
class Kills:
    """When the shared worker was killed, and when a workspace's, a sweep's or a spare one was."""

    shared: list[float] = field(default_factory=list)
    own: list[float] = field(default_factory=list)


def _within(times: Iterable[float], since: float, failure: Failure) -> list[float]:
    return [time for time in times if since - _SECONDS_TO_DIE <= time <= failure.ended]


def explain(failures: Iterable[Failure], kills: Kills) -> list[tuple[Failure, str | None]]:
    """Gives each failure with the fault that accounts for it, if one does."""
    unspent = list(kills.own)

    def cause_of(failure: Failure) -> str | None:
        killed = "signal 9" in failure.message
        since = min(failure.started, failure.resident_since)
        if failure.wrong_answer:
            return None
        if failure.reason == "OVERLOADED":
            return "the server was too busy for all of a call's attempts"
        if failure.reason == "WORKER_DIED" and not failure.workspace_lost:
            # A call without resident tensors is made three times before it gives up.
            needed = 1 if failure.resident_since < failure.ended else 3
            if len(_within(kills.shared, since, failure)) >= needed:
                return "resident tensors went with the shared worker"
        if failure.reason in ("WORKER_DIED", "NO_WORKSPACE") and killed:
            if failure.action == "sweep" and _within(kills.own, failure.started, failure):
                return "a sweep's worker was killed"
            # A worker serves one workspace, so a kill accounts for one failure.
            if times := _within(unspent, failure.connected_at, failure):
                unspent.remove(times[0])
                return "a workspace's own worker was killed"
        if failure.code == "UNAVAILABLE" and failure.cut and "in place" in failure.message:
            return "a launch in place was cut off, and rightly not repeated"
        if failure.cut and "cancelled while its kernel ran" in failure.message:
            return "a cut stopped a client's own kernel, which ends its workspace"
        if failure.cut and failure.action == "fault" and "earlier failure" in failure.message:
            return "a faulting launch was cut off, and its repeat heard of the fault"
        return None

    return [(one, cause_of(one)) for one in sorted(failures, key=lambda failure: failure.ended)]
