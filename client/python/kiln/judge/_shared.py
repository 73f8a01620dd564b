"""What the pairs that are under way have to share: a card, and precompiled headers."""

import re
import threading
from collections.abc import Mapping
from typing import Any

from kiln._errors import Error, UnavailableError
from kiln.judge._line import Line, wait_for
from kiln.judge._nursery import Nursery

# A CUDA context takes a while to make, and hundreds of megabytes to keep.
_CONTEXTS_WAITING = 5
_HARMLESS_FLAG = re.compile(
    r"-O2|-DKILN_\w+|-std=\w+\+\+\d+|-pthread|-m(arch=|tune=)?[\w.]+"
    r"|-f(openmp|fast-math|unroll-loops)"
)


class Card:
    """A GPU, or else a core's share of a server's device. Only its holder uses its referee."""

    def __init__(
        self,
        nursery: Nursery,
        name: str,
        gpu: str | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> None:
        self.name, self.gpu, self.variables = name, gpu, variables or {}
        self.room = threading.Semaphore(_CONTEXTS_WAITING)
        self.turn = threading.Lock()
        self._nursery = nursery
        self._referee, self._is_ready = nursery.start("referee", gpu), False

    def referee(self) -> Line:
        if self._is_ready and wait_for([self._referee.line], 0):
            self.replace_referee()  # It has died while it was idle.
        if not self._is_ready:
            try:
                self._is_ready = self._referee.line.receive()
            except EOFError:
                ending = self.replace_referee(grace=1)
                raise UnavailableError(f"the judge's process for {self.name} {ending}") from None
        return self._referee.line

    def replace_referee(self, grace: float = 0) -> str:
        """Says how the last one went."""
        ending = self._referee.end(grace)
        self._referee, self._is_ready = self._nursery.start("referee", self.gpu), False
        return ending


class Groundwork:
    """Precompiles headers into the user's cache, which solutions may only read."""

    def __init__(self, nursery: Nursery) -> None:
        self._nursery = nursery
        self._locks: dict[tuple[str, ...], threading.Lock] = {}
        self._done: set[tuple[str, ...]] = set()

    def lay(self, asked: Any, on_gpu: bool) -> None:
        """With other flags, a solution precompiles for itself."""
        flags = tuple(map(str, asked)) if isinstance(asked, list) else ("",)
        if not all(map(_HARMLESS_FLAG.fullmatch, flags)) or len(flags) > 8:
            return
        with self._locks.setdefault(flags, threading.Lock()):
            if flags not in self._done:
                builder = self._nursery.start("groundwork")
                try:
                    builder.line.send((flags, on_gpu))
                    failure = builder.line.receive()
                except EOFError:
                    return
                finally:
                    builder.end()
                if isinstance(failure, Error):
                    raise failure
                self._done.add(flags)
