"""Shares the cores and the GPUs among the pairs that are being judged."""

import contextlib
import dataclasses
import os
import queue
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any

from kiln._connection import connect
from kiln._errors import Error, warn
from kiln._source import wrong
from kiln.judge._hearing import Hearing
from kiln.judge._nursery import Nursery
from kiln.judge._pair import Given, Pair, Settings, check_constants
from kiln.judge._relay import relay
from kiln.judge._shared import Card, Groundwork
from kiln.judge._verdict import Verdict


def cores() -> int:
    return len(os.sched_getaffinity(0))


class Judge:
    """Starts in seconds, and then judges any number of pairs. Threads may share one.

    Args:
        device: "cuda:N", or "cpu" for the emulator. By default KILN_DEVICE, or else every GPU of
            this machine, or else the device of KILN_SERVER, or else the emulator.
        workers: How many pairs are under way at once. By default one for each core.
    """

    def __init__(self, device: str | None = None, workers: int | None = None) -> None:
        if workers is not None and not (isinstance(workers, int) and workers > 0):
            raise wrong("workers", workers, "1 or more")
        self.workers = workers or cores()
        device = str(device or os.environ.get("KILN_DEVICE", "")).replace("auto", "")
        self._places: queue.SimpleQueue[Card] = queue.SimpleQueue()
        with contextlib.ExitStack() as undo:
            self._nursery = Nursery({"CUDA_VISIBLE_DEVICES": ""} if device == "cpu" else {})
            undo.callback(self._nursery.close)
            cards = self._find_cards(device, undo)
            for number in range(self.workers):
                self._places.put(cards[number % len(cards)])
            self._groundwork = Groundwork(self._nursery)
            self._open = undo.pop_all()

    def _find_cards(self, device: str, undo: contextlib.ExitStack) -> list[Card]:
        survey = self._nursery.start("survey")
        found = survey.line.receive()
        survey.end()
        if isinstance(found, Error):
            raise found
        gpus, has_landlock = found
        if not has_landlock:
            warn("this kernel has no Landlock, so a solution can read and change your files")
        if gpus:
            known = {f"cuda:{number}": gpu for number, gpu in enumerate(gpus)}
            if device not in ("", "cuda", *known):
                raise wrong("device", device, f"cpu or one of {', '.join(known)}")
            return [
                Card(self._nursery, f"{place} ({name})", gpu=gpu)
                for place, (gpu, name) in known.items()
                if device in ("", "cuda", place)
            ]
        k = undo.enter_context(connect(device=device or None))
        variables = {"KILN_DEVICE": k.device.id}
        if os.environ.get("KILN_SERVER") or k.device.id != "cpu":
            path = self._nursery.folder / "server"
            forwarding = relay(k._session.keeper.channel, path, self.workers)
            variables["KILN_SERVER"] = undo.enter_context(forwarding)
        name = f"{k.device.id} ({k.device.name})"
        return [Card(self._nursery, name, variables=variables) for _ in range(self.workers)]

    def judge(self, task: Given, solution: Given, **settings: Any) -> Verdict:
        """As `kiln.judge.judge`."""
        pair = Pair.of(task, solution, Settings(**settings))
        check_constants([pair])
        return self._hear(pair)

    def judge_all(self, pairs: Iterable[tuple[Given, Given]], **settings: Any) -> list[Verdict]:
        """Judges several at once, and gives their verdicts in the same order."""
        read = [Pair.of(task, solution, Settings(**settings)) for task, solution in pairs]
        check_constants(read)
        return [verdict for _, verdict in sorted(self._as_heard(read), key=lambda one: one[0])]

    def _as_heard(self, pairs: list[Pair]) -> Iterator[tuple[int, Verdict]]:
        pool = ThreadPoolExecutor(self.workers)
        try:
            numbers = {pool.submit(self._hear, pair): number for number, pair in enumerate(pairs)}
            for done in as_completed(numbers):
                yield numbers[done], done.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _hear(self, pair: Pair) -> Verdict:
        card = self._places.get()
        try:
            verdict = Hearing(self._nursery, card, self._groundwork, pair).verdict()
            return dataclasses.replace(verdict, device=card.name)
        finally:
            self._places.put(card)

    def close(self) -> None:
        self._open.close()

    def __enter__(self) -> "Judge":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Kept:
    """The process's own judges, by device. They end with it."""

    def __init__(self) -> None:
        self._forget()
        os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        self._lock = threading.Lock()
        self._judges: dict[str | None, Judge] = {}

    def on(self, device: str | None) -> Judge:
        with self._lock:
            if device not in self._judges:
                self._judges[device] = Judge(device)
            return self._judges[device]


_kept = _Kept()


def judge(task: Given, solution: Given, *, device: str | None = None, **settings: Any) -> Verdict:
    """Judges one pair, with a `Judge` that is kept for the next.

    Args:
        task: A file with `Model`, `get_inputs` and `get_init_inputs`, or its text.
        solution: A file with `ModelNew`, or its text.
        settings: `constants`, `timeout`, `atol`, `rtol`, `seed`, `trials`, `timed_calls`,
            `compiled` and `precision`, as docs/guides/judge.md has them.
    """
    pair = Pair.of(task, solution, Settings(**settings))
    check_constants([pair])
    return _kept.on(device)._hear(pair)
