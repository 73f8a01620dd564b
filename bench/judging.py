"""Times the judge on a file of pairs, beside KernelBench's evaluator, and compares their verdicts.

Both start with nothing of the solutions compiled, have every core, check five inputs and time
twenty calls. Kiln's headers are precompiled first. KernelBench, if it can be imported, works as its
own scripts do: it builds on all cores, and then evaluates each pair in a new process, in turn.
"""

import argparse
import importlib
import importlib.util
import json
import multiprocessing
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

from kiln.judge import Judge, Verdict

CORES = len(os.sched_getaffinity(0))
TRIALS, CALLS = 5, 20
SPAWN = multiprocessing.get_context("spawn")
TASK = "Model, get_inputs, get_init_inputs = object, list, list\n"
HEADERS = """from torch.utils.cpp_extension import load_inline
load_inline("headers", "void f() {{ for (;;); }}", extra_cflags=[{!r}])
"""


def kilns(pairs: Sequence[tuple[str, str]]) -> tuple[list[Verdict], float]:
    with Judge() as judge:
        judge.judge_all([(TASK, HEADERS.format(level)) for level in ("-O0", "-O2")])
    started = time.perf_counter()
    with Judge() as judge:
        verdicts = judge.judge_all(pairs, trials=TRIALS, timed_calls=CALLS)
    return verdicts, (time.perf_counter() - started) / len(pairs)


def build(solution: str, folder: str) -> None:
    importlib.import_module("kernelbench.eval").build_compile_cache(solution, build_dir=folder)


def evaluate(task: str, solution: str, folder: str) -> tuple[bool, str]:
    result = importlib.import_module("kernelbench.eval").eval_kernel_against_ref(
        task,
        solution,
        num_correct_trials=TRIALS,
        num_perf_trials=CALLS,
        measure_performance=True,
        build_dir=folder,
    )
    return result.correctness, f"{result.runtime} ms, {result.ref_runtime} ms, {result.metadata}"


def evaluate_apart(job: tuple[str, str, str]) -> tuple[bool, str]:
    with ProcessPoolExecutor(1, SPAWN) as pool:
        failure = (answer := pool.submit(evaluate, *job)).exception()
    return (False, repr(failure)) if failure else answer.result()


def kernelbenchs(
    pairs: Sequence[tuple[str, str]], timed: int, folder: Path, seconds: float
) -> Iterator[tuple[bool, str]]:
    """Its verdicts. Its times are printed as soon as they are known, beside Kiln's `seconds`."""
    jobs = [(*pair, str(folder / str(number))) for number, pair in enumerate(pairs)]
    started = time.perf_counter()
    with ProcessPoolExecutor(CORES, SPAWN) as builders:
        list(builders.map(build, *list(zip(*jobs, strict=True))[1:]))
    building = (time.perf_counter() - started) / len(jobs)
    print(f"KernelBench: {building:.2f} s a pair to build", flush=True)
    started = time.perf_counter()
    yield from map(evaluate_apart, jobs[:timed])
    evaluating = (time.perf_counter() - started) / len(jobs[:timed])
    ratio = (building + evaluating) / seconds
    print(f"KernelBench: {evaluating:.2f} s a pair to evaluate; ratio {ratio:.1f}", flush=True)
    with ThreadPoolExecutor(CORES) as pool:
        yield from pool.map(evaluate_apart, jobs[timed:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path, help="as for python -m kiln.judge --batch")
    parser.add_argument("--timed", type=int, help="KernelBench evaluates the rest side by side")
    parser.add_argument("--builds", type=Path, help="keep KernelBench's builds in this new folder")
    options = parser.parse_args()
    lines = [json.loads(line) for line in options.pairs.read_text().splitlines()]
    beside = options.pairs.parent
    pairs = [
        ((beside / x["task"]).read_text(), (beside / x["solution"]).read_text()) for x in lines
    ]
    ours, seconds = kilns(pairs)
    for line, one in zip(lines, ours, strict=True):
        print(line["solution"], one.verdict, one.reason or f"{one.solution_us}, {one.eager_us}")
    print(f"{ours[0].device}, {CORES} cores, {len(pairs)} pairs\nKiln: {seconds:.2f} s a pair")
    if not importlib.util.find_spec("kernelbench"):
        return
    with tempfile.TemporaryDirectory() as folder:
        place = options.builds or Path(folder)
        theirs = kernelbenchs(pairs, options.timed or len(pairs), place, seconds)
        for (is_right, details), line, one in zip(theirs, lines, ours, strict=True):
            agreement = "agrees" if bool(one) == is_right else "DISAGREES"
            print(f"{line['solution']}: KernelBench {agreement}: {details:.400}", flush=True)


if __name__ == "__main__":
    main()
