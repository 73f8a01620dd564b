"""Judges a solution's kernels against the PyTorch model of its task.

The exit status is 0 for `correct` or a batch that is complete, 1 for any other verdict, and 2 for a
wrong command or file.
"""

import argparse
import ast
import contextlib
import dataclasses
import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kiln._errors import Error, FailedPreconditionError
from kiln._tuning.results import write_text
from kiln.judge import _report
from kiln.judge._batch import Ledger, read_pairs
from kiln.judge._judge import Judge
from kiln.judge._pair import PRECISIONS, Pair, Settings, check_constants
from kiln.judge._verdict import Verdict

_SECONDS_BETWEEN_LINES = 10


def _constant(text: str) -> tuple[str, Any]:
    name, equals, value = (one.strip() for one in text.partition("="))
    if not (name.isidentifier() and equals and value):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    try:
        return name, ast.literal_eval(value)
    except (ValueError, SyntaxError):
        if value.isidentifier():
            return name, value
        raise argparse.ArgumentTypeError(f"{value} is neither a word nor a literal") from None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m kiln.judge", description=__doc__)
    add = parser.add_argument
    add("task", nargs="?", type=Path, help="has Model, get_inputs and get_init_inputs")
    add("solution", nargs="?", type=Path, help="has ModelNew")
    add("--json", action="store_true", help="print the verdict as one object")
    add("--set", action="append", type=_constant, metavar="NAME=VALUE", help="replace a constant")
    add("--timeout", type=float, metavar="SECONDS", help="for each solution (120)")
    add("--atol", type=float, help="absolute tolerance (1e-4, or 1e-2 for halves)")
    add("--rtol", type=float, help="relative tolerance (likewise)")
    add("--seed", type=int, help="of the weights and the first inputs (42)")
    add("--trials", type=int, help="how many inputs are drawn from that seed (3)")
    add("--timed-calls", type=int, metavar="N", help="the most; 0 for no timing (20)")
    add("--compiled", action="store_true", help="time torch.compile's model too")
    add("--precision", choices=PRECISIONS, help="convert both models and their inputs")
    add("--device", help="cuda:N, or cpu for the emulator (every GPU)")
    add("--batch", type=Path, metavar="PAIRS.jsonl", help='a "task" and a "solution" on each line')
    add("-o", "--output", type=Path, metavar="VERDICTS.jsonl", help="a batch resumes from it")
    add("--workers", type=int, help="how many pairs at once (one for each core)")
    add("--ray", metavar="ADDRESS", help="run the batch on this Ray cluster")
    return parser


def _verdicts(pairs: list[Pair], options: argparse.Namespace) -> Iterator[tuple[int, Verdict]]:
    if options.ray:
        try:
            from kiln.ray._judging import judge_on_cluster
        except ModuleNotFoundError as error:
            raise FailedPreconditionError(str(error)) from None

        yield from enumerate(judge_on_cluster(options.ray, pairs, options.device, options.workers))
        return
    with Judge(options.device, options.workers) as judge:
        yield from judge._as_heard(pairs)


def _run_batch(options: argparse.Namespace, settings: Settings) -> None:
    entries = read_pairs(options.batch, settings)
    with contextlib.closing(Ledger(options.output, entries)) as ledger:
        waiting = [place for place in range(len(entries)) if place not in ledger.verdicts]
        if ledger.verdicts:
            print(
                f"{len(ledger.verdicts)} verdicts are in {options.output} already", file=sys.stderr
            )
        started = shown = time.monotonic()
        pairs = [entries[place].pair for place in waiting]
        for done, (number, verdict) in enumerate(_verdicts(pairs, options) if pairs else (), 1):
            ledger.add(waiting[number], verdict)
            now, is_last, is_terminal = time.monotonic(), done == len(pairs), sys.stderr.isatty()
            if is_terminal or is_last or now - shown > _SECONDS_BETWEEN_LINES:
                shown, correct = now, sum(map(bool, ledger.verdicts.values()))
                left = (now - started) / done * (len(pairs) - done)
                line = (
                    f"{len(ledger.verdicts)}/{len(entries)}, {correct} correct, {left:.0f} s left"
                )
                print(
                    line, end="\x1b[K\r" if is_terminal and not is_last else "\n", file=sys.stderr
                )
        ledger.put_in_order()
    verdicts = [ledger.verdicts[place] for place in range(len(entries))]
    report = options.output.with_name(options.output.name.removesuffix(".jsonl") + ".html")
    write_text(report, _report.page(entries, verdicts))
    print(f"{_report.table(verdicts)}\n\nVerdicts: {options.output}\nReport: {report}")


def main() -> int:
    parser = _parser()
    options = parser.parse_intermixed_args()
    if options.batch and (options.task or options.json or not options.output):
        parser.error("--batch takes -o VERDICTS.jsonl, and no task, solution or --json")
    if not options.batch and (not options.solution or options.output or options.ray):
        parser.error("give a task and a solution, or --batch PAIRS.jsonl -o VERDICTS.jsonl")
    given = {one.name: vars(options).get(one.name) for one in dataclasses.fields(Settings)}
    given["constants"] = dict(options.set or ())
    try:
        settings = Settings(**{name: one for name, one in given.items() if one is not None})
        if options.batch:
            _run_batch(options, settings)
            return 0
        pair = Pair.of(options.task, options.solution, settings)
        check_constants([pair])
        with Judge(options.device or "", workers=1) as judge:
            verdict = judge._hear(pair)
    except Error as error:
        print(f"kiln.judge: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    print(json.dumps(verdict.as_dict()) if options.json else verdict)
    return 0 if verdict else 1


if __name__ == "__main__":
    sys.exit(main())
