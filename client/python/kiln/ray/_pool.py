"""A pool of actors, and the kinds of batch that it runs."""

import math
import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import ray

from kiln._errors import Error, FailedPreconditionError, TuningError, UnavailableError, warn
from kiln._jobs.job import Job
from kiln._session import check_seconds
from kiln._source import strings, wrong
from kiln._spec import unsigned
from kiln._tuning.results import TuneResult, path_of, write_text
from kiln._tuning.sweep import Sweep
from kiln.judge._pair import Given, Pair, Settings, check_constants
from kiln.judge._verdict import Verdict
from kiln.ray import _split
from kiln.ray._actor import KilnActor
from kiln.ray._candidates import Candidate, Outcome, portable
from kiln.ray._dispatch import PING_GROUP, Actor, Actors, Future, Lost, RetryError, Task

# While one candidate has the device, the others of its actor compile.
_CANDIDATES_AT_ONCE = 4
# Several parts for each actor even out the load, and each costs a baseline and a final of its own.
_PARTS_FOR_EACH_ACTOR = 4
_TRIALS_WORTH_A_PART = 32
_LARGEST_TRIED_WHOLE = 512  # by one server


class Pool:
    """An actor for each GPU of the cluster, each with a private server. Call `ray.init` first.

    One thread uses a pool at a time.

    Args:
        actors: How many. By default one for each free GPU, or with `emulated` for each free CPU.
        emulated: Whether they use the emulator. By default they do if the cluster has no GPU.
        cache_dir: Where the servers keep images and trials, on each node.
        server_flags: More flags for the servers, such as those of a shared cache.
        retries: How often a task is tried again after its actor or server has died.
        patience: The seconds after which an actor that does not answer is given up.
        actor_options: More options for Ray, such as `num_cpus` or `accelerator_type`.
    """

    def __init__(
        self,
        actors: int | None = None,
        *,
        emulated: bool | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
        server_flags: Sequence[str] = (),
        retries: int = 3,
        patience: float = 120.0,
        actor_options: Mapping[str, Any] | None = None,
    ) -> None:
        if actors is not None and not unsigned("actors", actors):
            raise wrong("actors", actors, "1 or more, or None for all that fit")
        check_seconds("patience", patience)
        if not ray.is_initialized():
            raise FailedPreconditionError("Ray is not connected; call ray.init() first")
        if emulated is None:
            emulated = not ray.cluster_resources().get("GPU")
        options = {
            "num_cpus": 1,
            "num_gpus": 0 if emulated else 1,
            "max_restarts": -1,
            "max_task_retries": unsigned("retries", retries),
            "max_concurrency": _CANDIDATES_AT_ONCE,
            "concurrency_groups": {PING_GROUP: 1},
            **(actor_options or {}),
        }
        options["max_concurrency"] = max(options["max_concurrency"], int(options["num_cpus"]))
        # Ray shows an actor only its own GPU.
        flags = ["--device", "cpu" if emulated else "cuda:0"]
        flags += ["--cache-dir", str(cache_dir)] if cache_dir else []
        flags += strings("server_flags", server_flags)
        count = actors or _room_for(options, "CPU" if emulated else "GPU")
        actor_class: Any = ray.remote(**options)(KilnActor)
        self._actors = Actors([actor_class.remote(flags) for _ in range(count)], patience)
        self._closed = False
        self._device, self._workers = flags[1], max(1, int(options["num_cpus"]))
        try:
            # Work can start as soon as one has a server.
            if not next(self._actors.each(lambda actor: actor.device.remote()), None):
                raise UnavailableError(f"no actor could start: {self._actors.last_loss}")
        except BaseException:
            self.close()
            raise

    @property
    def actors(self) -> tuple[Actor, ...]:
        """Ray's handles of the actors that have not been given up."""
        return tuple(self._actors.alive)

    def close(self) -> None:
        """Ends the actors, and so their servers. Doing so twice is harmless."""
        self._closed = True
        while self._actors.alive and ray.is_initialized():
            ray.kill(self._actors.alive.pop())

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<kiln.ray.Pool of {len(self._actors.alive)} actors>"

    def _share(self, arguments: Mapping[str, Any]) -> Future:
        if self._closed:
            raise FailedPreconditionError("the pool is closed")
        return ray.put(portable(arguments))

    def evaluate(
        self, candidates: Iterable[Candidate | Job | str], /, **arguments: Any
    ) -> list[Outcome]:
        """Compiles, checks and times each candidate, and gives their outcomes in the same order.

        Args:
            arguments: Those of `Connection.bench`, for every candidate: inputs, `expect`,
                `kernel_time`, `samples` and so on. They go to each node once.
        """
        return list(self.outcomes(list(_as_candidates(candidates)), **arguments))

    def outcomes(
        self, candidates: Iterable[Candidate | Job | str], /, **arguments: Any
    ) -> Iterator[Outcome]:
        """As `evaluate`, but takes candidates as there is room, and gives outcomes as they come."""
        shared = self._share(arguments)
        tasks = (_task("evaluate", shared, one) for one in _as_candidates(candidates))
        return (
            Outcome("lost", answer.why) if isinstance(answer, Lost) else answer
            for answer in self._actors.in_order(tasks, _CANDIDATES_AT_ONCE)
        )

    def verdicts(
        self, pairs: Iterable[tuple[Given, Given]], /, **settings: Any
    ) -> Iterator[Verdict]:
        """Those of `kiln.judge.judge` on each task and solution, in order and as they come.

        An actor judges as many at once as it has CPUs.
        """
        read = [Pair.of(task, solution, Settings(**settings)) for task, solution in pairs]
        check_constants(read)
        return self._verdicts(read)

    def _verdicts(self, pairs: Iterable[Pair]) -> Iterator[Verdict]:
        self._share({})
        tasks = (_task("judge", pair, self._device, self._workers) for pair in pairs)
        for answer in self._actors.in_order(tasks, self._workers):
            if isinstance(answer, Lost):
                raise UnavailableError(f"a pair could not be judged: {answer.why}")
            yield answer

    def tune(
        self,
        program: Job | str,
        /,
        *,
        budget: float | None = None,
        trials: int | None = None,
        exhaustive: bool = False,
        seed: int = 0,
        fresh: bool = False,
        warm_l2: bool = False,
        **arguments: Any,
    ) -> TuneResult:
        """As `Connection.tune`, with a job's space split between the actors.

        The fastest are then timed again on one device, and every actor's server gets the winner. A
        built-in op's sweep is not split.

        Args:
            budget: The seconds that each actor searches its part for.
            trials: The most trials in all.

        Raises:
            TuningError: If no configuration is right.
            UnavailableError: If a part is lost more often than `retries` allows.
        """
        started = time.monotonic()
        Sweep(budget, trials, exhaustive, seed, fresh, warm_l2)._request()
        shared = self._share(arguments)
        common: dict[str, Any] = {"seed": seed, "fresh": fresh, "warm_l2": warm_l2}
        limits: dict[str, Any] = {"budget": budget, "trials": trials, "exhaustive": exhaustive}
        program = Candidate(program).program

        def sweep(sweeps: Iterable[tuple[Job | str, dict[str, Any]]], keep: bool) -> list[Any]:
            tasks = (_task("tune", shared, one, common | own, keep) for one, own in sweeps)
            return [_result_of(answer) for answer in self._actors.in_order(tasks)]

        result: TuneResult
        if isinstance(program, Job):
            apart = _split.set_apart(program)
            ((survey, _),) = sweep([(apart, {"trials": 1})], keep=False)
            shares = self._shares(survey.candidates, limits)
            jobs = _split.parts_of(apart, survey, len(shares))
            parts = [part for part, _ in sweep(zip(jobs, shares, strict=True), keep=False)]
            ((final, winners),) = sweep([(_split.final_of(program, parts), {})], keep=True)
            result = _split.merged(survey, parts, final, time.monotonic() - started)
        else:
            ((result, winners),) = sweep([(program, limits)], keep=True)
        for warning in result.warnings:
            warn(warning)
        if not result.winner:
            error = TuningError(f"no configuration is right: {'; '.join(result._failures())}")
            error.result = result
            raise error
        list(self._actors.each(_task("import_winners", winners)))
        return result

    def _shares(self, candidates: int, limits: dict[str, Any]) -> list[dict[str, Any]]:
        """The limits of each part's sweep."""
        trials, count = limits["trials"], max(1, min(len(self._actors.alive), candidates - 1))
        if trials:
            count = max(1, min(count, trials - 1))
            # Each part also tries the baseline.
            return [limits | {"trials": 1 + len(range(i, trials - 1, count))} for i in range(count)]
        if not limits["budget"] and (
            limits["exhaustive"] or candidates <= count * _LARGEST_TRIED_WHOLE
        ):
            rounds = math.ceil(candidates / (count * _TRIALS_WORTH_A_PART))
            return [limits | {"exhaustive": True}] * count * min(rounds, _PARTS_FOR_EACH_ACTOR)
        return [limits] * count

    def export_winners(self, path: str | os.PathLike[str], program: Job | str | None = None) -> int:
        """Writes winners as JSON for `Connection.import_winners`, and says how many."""
        place = path_of(path)
        count, exported = _result_of(*self._actors.in_order([_task("export_winners", program)]))
        write_text(place, exported)
        return int(count)


def _room_for(options: Mapping[str, Any], resource: str) -> int:
    free = ray.available_resources()
    needs = {"CPU": options["num_cpus"], "GPU": options["num_gpus"]}
    count = min((free.get(name, 0) // need for name, need in needs.items() if need), default=0)
    if not count:
        raise FailedPreconditionError(
            f"the cluster has no room for an actor with a {resource}: it has "
            f"{free.get('GPU', 0):g} GPUs and {free.get('CPU', 0):g} CPUs free; close another "
            "pool, or give a number of actors to wait for"
        )
    return int(count)


def _as_candidates(candidates: Iterable[Candidate | Job | str]) -> Iterator[Candidate]:
    if isinstance(candidates, str) or not isinstance(candidates, Iterable):
        raise wrong("candidates", candidates, "a list of jobs, names of ops, or Candidates")
    return (one if isinstance(one, Candidate) else Candidate(one) for one in candidates)


def _task(method: str, *arguments: Any) -> Task:
    def start(actor: Actor) -> Future:
        return getattr(actor, method).options(retry_exceptions=[RetryError]).remote(*arguments)

    return start


def _result_of(answer: Any) -> Any:
    if isinstance(answer, Lost):
        raise UnavailableError(f"a task was lost, though not its finished trials: {answer.why}")
    if isinstance(answer, Error):
        raise answer
    return answer
