"""Takes one pair to its verdict: loads the solution, waits for the card, and calls the referee."""

import contextlib
import itertools
import shutil
import time
from collections.abc import Mapping
from typing import Any

from kiln._errors import Error
from kiln.judge._line import Line, meddled, wait_for
from kiln.judge._nursery import Child, Nursery
from kiln.judge._pair import Pair
from kiln.judge._shared import Card, Groundwork
from kiln.judge._verdict import Ruling, Verdict

# The judge's own steps take this long only on a machine that is overwhelmed.
_SECONDS_OF_PATIENCE = 60
_scratch_numbers = itertools.count()


class Hearing:
    def __init__(self, nursery: Nursery, card: Card, groundwork: Groundwork, pair: Pair) -> None:
        self._nursery, self._card, self._groundwork, self._pair = nursery, card, groundwork, pair
        # Each is given up if it costs an attempt: giving the reference inputs beyond the task's
        # own, and making a CUDA context while another pair has the card.
        self._is_bold = self._starts_early = True

    def verdict(self) -> Verdict:
        while True:
            try:
                if (verdict := self._attempt()) is not None:
                    return verdict
            except Ruling as ruling:
                return Verdict(ruling.verdict, ruling.reason)

    def _attempt(self) -> Verdict | None:
        self._left = self._pair.settings.timeout
        self._has_room = self._has_turn = self._may_linger = False
        self._scratch = self._nursery.folder / str(next(_scratch_numbers))
        self._scratch.mkdir()
        self._held = contextlib.ExitStack()
        with contextlib.ExitStack() as last, self._held:
            candidate = self._nursery.start("candidate", self._card.gpu)
            last.callback(self._scratch.with_suffix(".log").unlink, missing_ok=True)
            last.callback(shutil.rmtree, self._scratch, ignore_errors=True)
            last.callback(candidate.end)
            try:
                return self._hear(candidate)
            except TimeoutError:
                seconds = self._pair.settings.timeout
                is_emulated = self._card.name.startswith("cpu")
                advice = "; for the emulator, a large task needs smaller constants" * is_emulated
                raise Ruling(
                    "timeout", f"it had not finished after {seconds:g} s{advice}"
                ) from None
            except EOFError:
                raise Ruling("runtime_error", self._last_words(candidate)) from None
            finally:
                # Its kernels and its memory must be gone before the next has the card.
                (candidate.kill if self._may_linger else candidate.end)()

    def _last_words(self, candidate: Child) -> str:
        ending, said = candidate.end(grace=1), ""
        with contextlib.suppress(OSError), self._scratch.with_suffix(".log").open("rb") as log:
            log.seek(max(0, log.seek(0, 2) - 300))
            said = log.read(300).decode(errors="replace").strip()
        return f"its process {ending} before it had answered" + f", saying: {said}" * bool(said)

    def _take_room(self) -> None:
        if not self._has_room:
            self._held.enter_context(self._card.room)
            self._has_room = True

    def _take_turn(self) -> None:
        self._take_room()
        if not self._has_turn:
            self._held.enter_context(self._card.turn)
            self._has_turn = True

    def _grant(self, line: Line, message: Mapping[str, Any]) -> None:
        """The time that this takes is not the solution's."""
        if message.get("want") == "card":
            self._take_turn()
        elif message.get("want") == "groundwork":
            self._groundwork.lay(message.get("flags"), self._card.gpu is not None)
        else:
            raise meddled()
        line.send(None, seconds=_SECONDS_OF_PATIENCE)

    def _await(self, line: Line, step: str) -> dict[str, Any]:
        while True:
            started = time.monotonic()
            message = line.hear(self._left)
            self._left -= time.monotonic() - started
            if message.get("done") == step:
                return message
            self._grant(line, message)

    def _load_task(self, candidate: Child) -> None:
        """Until this returns, nothing of the solution's has run."""
        try:
            if failure := self._await(candidate.line, "task").get("failure"):
                raise Ruling("task_error", failure)
        except TimeoutError:
            raise Ruling("task_error", "importing the task takes longer than the timeout") from None
        except EOFError:
            ending = self._last_words(candidate)
            raise Ruling("task_error", f"when the task was imported, {ending}") from None

    def _make_context(self, candidate: Line) -> bool:
        """False if that failed while another pair may have had all of the GPU's memory."""
        (self._take_room if self._starts_early else self._take_turn)()
        candidate.send(None, seconds=_SECONDS_OF_PATIENCE)
        left, self._left = self._left, _SECONDS_OF_PATIENCE
        try:
            self._await(candidate, "context")
        except Ruling as ruling:
            if self._has_turn or ruling.verdict != "runtime_error":
                raise
            self._starts_early = False
            return False
        self._left = left
        return True

    def _hear(self, candidate: Child) -> Verdict | None:
        for_referee, for_candidate = Line.pair()
        with contextlib.closing(for_referee):
            with contextlib.closing(for_candidate):
                order = self._pair, self._scratch, self._card.variables
                candidate.line.send(order, [for_candidate.fileno()])
            self._load_task(candidate)
            self._left = self._pair.settings.timeout
            self._await(candidate.line, "solution")
            if not self._make_context(candidate.line):
                return None
            self._take_turn()
            referee = self._card.referee()
            referee.send((self._pair, self._left, self._is_bold), [for_referee.fileno()])
        answer, is_spoiled, self._may_linger = self._answer_of(referee, candidate.line)
        if is_spoiled:
            self._card.replace_referee()
        if isinstance(answer, Exception):
            raise answer
        self._is_bold &= answer is not None
        return answer  # type: ignore[no-any-return]

    def _answer_of(self, referee: Line, candidate: Line) -> Any:
        """The referee keeps the solution to its time, and this keeps the task to as much again."""
        deadline = time.monotonic() + self._left + self._pair.settings.timeout + 5
        lines = [referee, candidate]
        while (seconds := deadline - time.monotonic()) > 0:
            if referee in (ready := wait_for(lines, seconds)):
                try:
                    return referee.receive()
                except EOFError:
                    ending = self._card.replace_referee(grace=1)
                    raise Ruling("task_error", f"the reference's process {ending}") from None
            try:
                if ready:
                    self._grant(candidate, candidate.hear(1))
            except (Ruling, EOFError, TimeoutError, Error):
                lines.remove(candidate)  # The referee finds out what became of it.
        self._card.replace_referee()
        raise Ruling("task_error", "the reference takes longer than the timeout")
