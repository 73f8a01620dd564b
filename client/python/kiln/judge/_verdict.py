"""What the judge says of one solution."""

import dataclasses
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

VERDICTS = (
    "correct",
    "wrong",
    "compile_error",
    "runtime_error",
    "timeout",
    "rejected",
    "task_error",
)
_CLAIMS = ("compile_error", "runtime_error", "timeout", "rejected")
_LONGEST_REASON = 600


@dataclass(frozen=True)
class Times:
    """Of one model's timed calls, in microseconds. `low` and `high` are the quartiles."""

    median: float
    low: float
    high: float
    least: float
    most: float
    mean: float
    deviation: float
    calls: int

    @classmethod
    def of(cls, calls: Sequence[float]) -> "Times":
        low, median, high = statistics.quantiles(calls, method="inclusive")
        extremes, mean = (min(calls), max(calls)), statistics.fmean(calls)
        figures = median, low, high, *extremes, mean, statistics.pstdev(calls)
        fields: list[Any] = [*(round(one, 2) for one in figures), len(calls)]
        return cls(*fields)

    def __str__(self) -> str:
        return f"{self.median:,.1f} us ({self.low:,.1f} to {self.high:,.1f})"


@dataclass(frozen=True)
class Verdict:
    """It is true if the solution is correct. Only a correct one, on a local GPU, has times.

    Attributes:
        verdict: "correct", "wrong", "compile_error", "runtime_error", "timeout", "rejected" or
            "task_error".
        reason: Why, unless it is correct, in a few lines.
        max_abs_error: Over the task's own inputs, if outputs were compared and it is finite.
        speedup: Eager's median time over the solution's.
        speedup_over_compiled: Likewise for torch.compile's, if that was asked for.
        own_share: The part of its time on the GPU that is in the solution's own kernels.
    """

    verdict: str
    reason: str = ""
    device: str = ""
    max_abs_error: float | None = None
    speedup: float | None = None
    speedup_over_compiled: float | None = None
    own_share: float | None = None
    solution_us: Times | None = None
    eager_us: Times | None = None
    compiled_us: Times | None = None

    def __bool__(self) -> bool:
        return self.verdict == "correct"

    def as_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> "Verdict":
        given = {one.name: fields[one.name] for one in dataclasses.fields(cls)}
        times: Any = {name: Times(**one) for name, one in given.items() if isinstance(one, dict)}
        return cls(**given | times)

    def __str__(self) -> str:
        rows = {
            "device": self.device,
            "largest error": self.max_abs_error is not None and f"{self.max_abs_error:.3g}",
            "solution": self.solution_us,
            "own kernels": self.own_share is not None and f"{self.own_share:.0%} of device time",
            "eager": self.speedup and f"{self.eager_us}; speed-up {self.speedup:.2f}",
            "torch.compile": self.speedup_over_compiled
            and f"{self.compiled_us}; speed-up {self.speedup_over_compiled:.2f}",
        }
        lines = [f"  {name:<14} {text}" for name, text in rows.items() if text]
        return "\n".join([f"{self.verdict}: {self.reason}".removesuffix(": "), *lines])


class Ruling(Exception):
    """Ends the judging of a pair with a verdict other than `correct`."""

    def __init__(self, verdict: str, reason: str) -> None:
        reason = reason.encode(errors="replace").decode()
        short = reason if len(reason) <= _LONGEST_REASON else reason[: _LONGEST_REASON - 3] + "..."
        super().__init__(verdict, short)
        self.verdict, self.reason = verdict, short


def raise_claimed(message: Mapping[str, Any]) -> None:
    """A solution's process is believed when it speaks against itself."""
    if (verdict := message.get("verdict")) in _CLAIMS:
        raise Ruling(verdict, str(message.get("reason")))
