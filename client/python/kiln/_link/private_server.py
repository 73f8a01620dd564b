"""A kiln-server child process that ends with its owner."""

import contextlib
import importlib
import socket
import subprocess
import sys
import threading

from kiln._errors import UnavailableError
from kiln._installation import server_environment, server_program

_SECONDS_TO_START = 120
_SECONDS_TO_EXIT = 10


def _find_program() -> str:
    program = server_program()
    if not program:
        raise UnavailableError(
            "kiln-server is not in this install of kiln-jit or on PATH; give the address of a "
            "running server, or set KILN_SERVER_PROGRAM to the program's path"
        )
    return program


def _cannot_start(why: str) -> UnavailableError:
    return UnavailableError(f"cannot start a private server: {why}")


class PrivateServer:
    def __init__(self, flags: list[str]) -> None:
        """Returns once the server is serving."""
        program = _find_program()
        # The server exits when this closes, which the kernel sees to even if we are killed.
        self._lifeline, theirs = socket.socketpair()
        with theirs:
            try:
                self._process = subprocess.Popen(
                    [program, "--private", str(theirs.fileno()), *flags],
                    pass_fds=[theirs.fileno()],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    env=server_environment(),
                    # A Ctrl-C at the terminal is meant for one call, and not for the server.
                    start_new_session=True,
                )
            except OSError as error:
                self._lifeline.close()
                raise _cannot_start(f"{program}: {error.strerror}") from None
        self._asking = threading.Lock()
        try:
            importlib.import_module("grpc._channel")  # gRPC would, later, and not while we wait.
            self.address = self._read_greeting()
            self._lifeline.settimeout(None)
        except BaseException:
            self.close()
            raise

    def _read_greeting(self) -> str:
        self._lifeline.settimeout(_SECONDS_TO_START)
        try:
            with self._lifeline.makefile(errors="replace") as lines:
                greeting = lines.readline().strip()
        except TimeoutError:
            raise _cannot_start(f"it was not ready after {_SECONDS_TO_START} s") from None
        if greeting.startswith("unix:"):
            return greeting
        if greeting:
            raise _cannot_start(greeting.removeprefix("error: "))
        self.close()
        status = self._process.returncode
        raise _cannot_start(
            f"it was ended by signal {-status}" if status < 0 else f"it exited with status {status}"
        )

    def prepare_at_once(self, request: bytes) -> bytes:
        """Prepare without gRPC, as server/rpc/owner_line.h has it. Empty if it needs the RPC."""
        # After a failure or a Ctrl-C an answer may be half read, so the lock is then never
        # released.
        if not self._asking.acquire(blocking=False):
            return b""
        try:
            self._lifeline.sendall(
                len(request).to_bytes(4, sys.byteorder) + request, socket.MSG_NOSIGNAL
            )
            answer = self._lifeline.recv(1 << 16)
            while len(answer) < 4 or len(answer) < 4 + int.from_bytes(answer[:4], sys.byteorder):
                if not (more := self._lifeline.recv(1 << 16)):
                    return b""
                answer += more
        except OSError:
            return b""
        self._asking.release()
        return answer[4:]

    def close(self) -> None:
        # Closing alone would not do, since a forked child may hold a copy.
        with self._lifeline, contextlib.suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)
        try:
            self._process.wait(_SECONDS_TO_EXIT)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
