"""Messages between the judge's processes. A solution's process sends JSON, and the rest pickles."""

import json
import multiprocessing.connection
import os
import pickle
import socket
import time
from collections.abc import Sequence
from typing import Any, cast

from kiln.judge._verdict import Ruling, raise_claimed

_LONGEST_JSON = 1 << 20
_MOST_DESCRIPTORS = 2


class Line:
    """A call raises EOFError if the other end has gone, and TimeoutError after its `seconds`.

    Attributes:
        descriptors: Those that came with the last pickle.
    """

    def __init__(self, end: socket.socket | int) -> None:
        self._end = socket.socket(fileno=end) if isinstance(end, int) else end
        self.descriptors: list[int] = []

    @staticmethod
    def pair() -> tuple["Line", "Line"]:
        one, other = socket.socketpair()
        return Line(one), Line(other)

    def fileno(self) -> int:
        return self._end.fileno()

    def close(self) -> None:
        self._end.close()

    def _write(self, payload: bytes, descriptors: Sequence[int], seconds: float | None) -> None:
        self._end.settimeout(None if seconds is None else max(seconds, 1e-3))
        framed = len(payload).to_bytes(8, "little") + payload
        try:
            sent = socket.send_fds(self._end, [framed], descriptors)
            if sent < len(framed):
                self._end.sendall(framed[sent:])
        except ConnectionError:
            raise EOFError from None

    def _read(self, size: int, deadline: float | None, keep_descriptors: bool) -> bytes:
        data = bytearray()
        while len(data) < size:
            self._end.settimeout(deadline and max(deadline - time.monotonic(), 1e-3))
            try:
                more, descriptors, _, _ = socket.recv_fds(
                    self._end, size - len(data), _MOST_DESCRIPTORS * keep_descriptors
                )
            except ConnectionError:
                raise EOFError from None
            if not more:
                raise EOFError
            for descriptor in descriptors:
                os.set_inheritable(descriptor, False)
            self.descriptors += descriptors
            data += more
        return bytes(data)

    def send(
        self, message: Any, descriptors: Sequence[int] = (), seconds: float | None = None
    ) -> None:
        self._write(pickle.dumps(message), descriptors, seconds)

    def receive(self, seconds: float | None = None) -> Any:
        deadline = None if seconds is None else time.monotonic() + seconds
        self.descriptors = []
        size = int.from_bytes(self._read(8, deadline, True), "little")
        return pickle.loads(self._read(size, deadline, False))

    def tell(self, **message: Any) -> None:
        """For a solution's process."""
        self._write(json.dumps(message).encode(), (), None)

    def hear(self, seconds: float) -> dict[str, Any]:
        """From a solution's process, which may send anything."""
        deadline = time.monotonic() + seconds
        size = int.from_bytes(self._read(8, deadline, False), "little")
        try:
            message = size <= _LONGEST_JSON and json.loads(self._read(size, deadline, False))
        except (ValueError, RecursionError):
            message = None
        if not isinstance(message, dict):
            raise meddled()
        raise_claimed(message)
        return message


def meddled() -> Ruling:
    return Ruling("rejected", "it wrote to the judge's own descriptors")


def wait_for(lines: Sequence[Line], seconds: float) -> list[Line]:
    """Those that have a message, or whose other end has gone."""
    return cast(list[Line], multiprocessing.connection.wait(cast(Any, lines), seconds))
