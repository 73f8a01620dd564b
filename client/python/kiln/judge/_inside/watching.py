"""Counts, times or holds back the launches of a solution's own kernels, CUDA's and Triton's."""

import contextlib
import importlib
import importlib.util
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import torch

from kiln.torch._host.kernels import watch_launches

_CUDA: Any = torch.cuda
_TRITON: Any = importlib.util.find_spec("triton") and importlib.import_module("triton.runtime.jit")
# Long enough for most models to have queued all their work, which then runs without gaps.
_CYCLES_OF_HEAD_START = 5_000_000


class Watcher:
    """Attributes:
    captured: Whether a launch has ever gone into a CUDA graph.
    late: The name of a kernel that was launched between calls.
    """

    def __init__(self, on_gpu: bool) -> None:
        self._on_gpu = on_gpu
        self._manner: str | None = None
        self._events: list[Any] = []
        self._run_triton = _TRITON and _TRITON.JITFunction.run
        self.launches, self.captured, self.late = 0, False, ""
        self.share: float | None = None

    def _is_capturing(self) -> bool:
        return bool(_CUDA.is_initialized() and _CUDA.is_current_stream_capturing())

    def _mark(self, stream: int | None = None) -> None:
        """On the current stream, unless one is given."""
        given = _CUDA.ExternalStream(stream) if stream else _CUDA.default_stream()
        self._events.append(_CUDA.Event(enable_timing=True))
        self._events[-1].record(None if stream is None else given)

    def before(self, kernel: str, stream: int | None) -> bool:
        self.launches += 1
        self.captured |= self._is_capturing()
        if self._manner is None:
            self.late = kernel
        elif self._manner == "traced" and not self._is_capturing():
            self._mark(stream)
        return self._manner != "withheld"

    def after(self, kernel: str, stream: int | None) -> None:
        if not self._on_gpu or self._is_capturing():
            return
        if self._manner == "traced":
            self._mark(stream)
        elif stream is not None:  # Triton's autotuner would be misled by a wait.
            try:
                torch.cuda.synchronize()
            except RuntimeError as error:
                raise RuntimeError(f"in the kernel {kernel}: {error}") from None

    def _switch(self, on: bool) -> None:
        def run(function: Any, *args: Any, warmup: bool, **kwargs: Any) -> Any:
            goes = not warmup and self.before(function.__name__, None)
            kernel = self._run_triton(function, *args, warmup=not goes, **kwargs)
            if goes:
                self.after(function.__name__, None)
            return kernel

        watch_launches(self if on else None)
        if _TRITON:
            _TRITON.JITFunction.run = run if on else self._run_triton

    @contextlib.contextmanager
    def during(self, manner: str) -> Iterator[None]:
        """Unless the call is timed, the watch goes on after it."""
        self._switch(manner != "timed")
        self._manner, self.launches = manner, 0
        # What `torch.empty` gives is then NaN, and not zeros or an earlier answer.
        torch._C._set_deterministic_algorithms(manner == "checked", warn_only=True)
        try:
            yield
        finally:
            self._manner = None

    def traced(self, model: Any) -> Any:
        """The model, made to set `share`."""

        def call(*inputs: Any) -> Any:
            self._events.clear()
            _CUDA._sleep(_CYCLES_OF_HEAD_START)
            self._mark()
            self._mark()
            output = model(*inputs)
            self._mark()
            torch.cuda.synchronize()
            # The first is what an event itself takes. The rest are others' and its own in turn.
            mark, *spans = (one.elapsed_time(then) for one, then in pairwise(self._events))
            others, own = (sum(max(0, one - mark) for one in spans[first::2]) for first in (0, 1))
            self.share = None if self.captured or not own + others else float(own / (own + others))
            return output

        return call
