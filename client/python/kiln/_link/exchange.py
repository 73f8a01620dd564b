"""One call's use of a workspace: a borrowed stream, a deadline, and resuming after a drop.

Every request sent here is safe to repeat, so one that a dropped connection left unanswered is
simply sent again.
"""

import collections
import contextlib
import math
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

from kiln._errors import UnavailableError
from kiln._link.channel import error_from_status, timed_out
from kiln._link.shared_memory import Block
from kiln._link.stream import Reply
from kiln._link.workspace import Handle, Workspace
from kiln.v1 import kiln_pb2 as pb

STAGING_BYTES = 16 << 20

_SECONDS_TO_STOP = 1
# So that a request which itself breaks the connection is not sent for ever.
_MOST_DROPS_WITHOUT_PROGRESS = 8

_Item = TypeVar("_Item")


class Answer(NamedTuple):
    response: pb.WorkspaceResponse
    handles: dict[int, Handle]


class Staging(NamedTuple):
    block: Block
    region: int


class Exchange:
    def __init__(self, workspace: Workspace, timeout: float | None, started: float) -> None:
        self.workspace = workspace
        # Handles that end with the call, even if a traceback keeps its frames alive.
        self.temporaries: list[Handle] = []
        # Whether the call could start afresh in another workspace.
        self.repeatable = True
        self._timeout = timeout
        self._deadline = math.inf if timeout is None else started + timeout
        self._drops = 0
        self._asked: Reply | None = None
        self.stream = workspace.borrow(workspace.channel.connect_timeout, self._deadline)

    def __enter__(self) -> "Exchange":
        # Sent ahead of the call, which may need the room.
        self.free_temporaries()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            if failure and self._asked:
                self._asked.disown()
            if failure and self.stream.unanswered:
                self.stream.cancel_unanswered().wait(_SECONDS_TO_STOP)
        finally:
            self.free_temporaries()
            self.workspace.give_back(self.stream)

    def free_temporaries(self) -> None:
        while self.temporaries:
            self.temporaries.pop().release()
        if self.workspace.garbage_is_due:
            self.workspace.send_garbage(self.stream)

    def staging(self) -> Staging | None:
        """The stream's shared memory, if the server is on this host. A drop replaces it."""
        if self.workspace.side:
            with contextlib.suppress(OSError):
                block = self.stream.staging = self.stream.staging or Block.allocate(STAGING_BYTES)
                if (region := self.workspace.region_of(block)) is not None:
                    return Staging(block, region)
        return None

    def ask(self, request: pb.WorkspaceRequest, in_use: object = None) -> Answer:
        return self.ask_with(lambda: self.stream.send(request, in_use))

    def ask_with(self, send: Callable[[], Reply]) -> Answer:
        """For a request that depends on the stream, and so must be made anew after a drop."""
        while True:
            self._asked = send()
            if answer := self._await(self._asked):
                return answer
            self._resume()

    def pipeline(
        self, items: Iterable[_Item], send: Callable[[_Item], Reply], window: int
    ) -> Iterator[tuple[_Item, pb.WorkspaceResponse]]:
        """Sends a request for each item, at most `window` ahead, and yields answers in order."""
        waiting = iter(items)
        flight: collections.deque[tuple[_Item, Reply]] = collections.deque()
        while True:
            while len(flight) < window and (item := next(waiting, None)) is not None:
                flight.append((item, send(item)))
            if not flight:
                return
            if answer := self._await(flight[0][1]):
                yield flight.popleft()[0], answer.response
            else:
                self._resume()
                flight = collections.deque((item, send(item)) for item, _ in flight)

    def _await(self, reply: Reply) -> Answer | None:
        left = None if self._timeout is None else self._deadline - time.monotonic()
        if (left is not None and left <= 0) or not reply.wait(left):
            raise timed_out(self._timeout)
        if reply.response is None:
            return None
        self._drops = 0
        if reply.response.HasField("error"):
            error = error_from_status(reply.response.error)
            if error.reason == "NO_WORKSPACE":
                self.workspace.lose(str(error))
                self.workspace.check()
            raise error
        return Answer(reply.response, reply.handles)

    def _resume(self) -> None:
        self.workspace.check()
        self._drops += 1
        failure = self.stream.failure or self.workspace.channel.went_away()
        if not isinstance(failure, UnavailableError) or self._drops > _MOST_DROPS_WITHOUT_PROGRESS:
            raise failure
        self.stream = self.workspace.borrow(self.workspace.facts.lease_seconds, self._deadline)
