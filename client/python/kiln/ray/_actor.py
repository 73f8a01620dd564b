"""The Ray actor: one device, behind a private server that ends with the actor's process."""

import contextlib
import tempfile
import threading
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import ray

from kiln._connection import Connection, connect
from kiln._errors import (
    CancelledError,
    CompileError,
    Error,
    KilnWarning,
    NotFoundError,
    TuningError,
    UnavailableError,
    WorkspaceLostError,
)
from kiln._jobs.job import Job
from kiln._link.private_server import PrivateServer
from kiln._results import BenchResult, Device
from kiln._source import compile_on
from kiln._tuning.results import TuneResult
from kiln.judge._judge import Judge
from kiln.judge._pair import Pair
from kiln.judge._verdict import Verdict
from kiln.ray._candidates import Candidate, Outcome, outcome_of
from kiln.ray._dispatch import BrokenActorError, RetryError
from kiln.v1 import kiln_pb2 as pb

_Answer = TypeVar("_Answer")
_NOT_FOR_COMPILING = ("samples", "warm_l2", "profile", "expect", "expect_op", "rtol", "atol")
# The server is on this host, so it can be slow to answer and never out of reach.
_SECONDS_TO_CONNECT = 60


def _compile_ahead(k: Connection, program: Job | str, arguments: dict[str, Any]) -> None:
    """Has the call's images cached. Any fault but the source's is left for the call to find."""
    needed = {name: one for name, one in arguments.items() if name not in _NOT_FOR_COMPILING}
    try:
        call = k._call(program, (), needed, ("config", "untuned", "timeout", "extra_outputs"))
        request = pb.CompileRequest(call=call.outline, arch=k.device.arch)
        compile_on(k._session, request, needed.get("timeout"))
    except Error as error:
        if isinstance(error, CompileError):
            raise


def _export(k: Connection, program: Job | str | None) -> tuple[int, str]:
    with tempfile.NamedTemporaryFile() as file:
        return k.export_winners(file.name, program), Path(file.name).read_text()


class KilnActor:
    """Several tasks may be under way. They compile side by side, and take turns on the device.

    A kiln.Error that is the call's own doing is returned, so that Ray does not retry it.
    """

    def __init__(self, flags: list[str]) -> None:
        self._flags = flags
        self._node = ray.get_runtime_context().get_node_id()
        self._starting, self._on_device = threading.Lock(), threading.Lock()
        self._running: tuple[PrivateServer, Connection] | None = None
        self._judge: Judge | None = None
        warnings.simplefilter("ignore", KilnWarning)  # Results carry them.

    def _connection(self) -> Connection:
        with self._starting, contextlib.ExitStack() as undo:
            if not self._running:
                try:
                    server = PrivateServer(self._flags)
                    undo.callback(server.close)
                    device = self._flags[self._flags.index("--device") + 1]
                    k = connect(server.address, device=device, connect_timeout=_SECONDS_TO_CONNECT)
                except Error as error:
                    raise BrokenActorError(str(error)) from None
                self._running = server, k
                undo.pop_all()
            return self._running[1]

    def _replace_server(self, failed: Connection) -> None:
        with self._starting:
            if self._running and self._running[1] is failed:
                (server, _), self._running = self._running, None
                failed.close()
                server.close()

    def _in_turn(self, work: Callable[[Connection], _Answer]) -> _Answer | Error:
        with self._on_device:
            k = self._connection()
            try:
                return work(k)
            except (UnavailableError, CancelledError, WorkspaceLostError) as error:
                self._replace_server(k)
                raise RetryError(str(error)) from None
            except Error as error:
                return error

    def ping(self) -> None:
        """Has a thread of its own, so it answers however busy the actor is."""

    def device(self) -> Device:
        return self._connection().device

    def evaluate(self, shared: dict[str, Any], candidate: Candidate) -> Outcome:
        # Inputs are sent afresh for each, so that no candidate can spoil another's. And no winner
        # that one node happens to have decides what is timed.
        arguments = {**shared, **candidate.arguments}
        arguments.setdefault("untuned", True)
        try:
            _compile_ahead(self._connection(), candidate.program, arguments)
        except CompileError as error:
            return outcome_of(error, self._node)
        answer: BenchResult | Error = self._in_turn(
            lambda k: k.bench(candidate.program, **arguments)
        )
        return outcome_of(answer, self._node)

    def judge(self, pair: Pair, device: str, workers: int) -> Verdict:
        with self._starting:
            try:
                self._judge = self._judge or Judge(device, workers)
            except Error as error:
                raise BrokenActorError(str(error)) from None
            judge = self._judge
        try:
            return judge._hear(pair)
        except UnavailableError as error:
            with self._starting:
                if self._judge is judge:
                    self._judge = None
                    judge.close()
            raise RetryError(str(error)) from None

    def tune(
        self, shared: dict[str, Any], program: Job | str, settings: dict[str, Any], keep: bool
    ) -> tuple[TuneResult, str] | Error:
        """The result, winner or none. With `keep`, also an export of the program's winners."""

        def sweep(k: Connection) -> tuple[TuneResult, str]:
            try:
                result = k.tune(program, progress=False, **shared, **settings)
            except TuningError as error:
                return error.result, ""
            if keep:
                return result, _export(k, program)[1]
            with contextlib.suppress(NotFoundError):  # An actor with the same folder was quicker.
                k.forget_winners(result.winner)
            return result, ""

        return self._in_turn(sweep)

    def export_winners(self, program: Job | str | None) -> tuple[int, str] | Error:
        return self._in_turn(lambda k: _export(k, program))

    def import_winners(self, exported: str) -> None:
        with tempfile.NamedTemporaryFile() as file:
            Path(file.name).write_text(exported)
            self._in_turn(lambda k: k.import_winners(file.name))
