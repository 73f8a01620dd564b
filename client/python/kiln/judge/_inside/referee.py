"""The process that runs tasks and gives verdicts, one after another. No solution runs in it."""

import contextlib
import gc
import math
import os
import sys
import warnings
from typing import Any

import torch

from kiln.judge._inside import models
from kiln.judge._inside.examining import Examination, Gone
from kiln.judge._inside.reasons import reason_for
from kiln.judge._inside.reference import Reference, neighbours_forgotten
from kiln.judge._line import Line
from kiln.judge._pair import Pair
from kiln.judge._verdict import Ruling, Verdict
from kiln.torch import _stand_ins


def _share_held_by_others() -> float:
    """Of the GPU's memory."""
    free, total = torch.cuda.mem_get_info()
    return (total - free - torch.cuda.memory_reserved()) / total


def _blame(error: BaseException, pair: Pair) -> Ruling:
    reason = reason_for(error, pair)
    with contextlib.suppress(RuntimeError):
        if "CUDA" in reason and "out of memory" in reason and _share_held_by_others() > 0.75:
            return Ruling(
                "runtime_error", "it left too little of the GPU's memory for the reference"
            )
    return Ruling("task_error", reason)


def _judge(
    pair: Pair, line: Line, seconds: float, bold: bool, device: str, stopwatch: models.Stopwatch
) -> tuple[Any, bool]:
    """What `Hearing` is to return or raise, and whether the solution's process is at rest."""
    examination = None
    try:
        reference = Reference(pair, device, stopwatch)
        examination = Examination(reference, line, pair.settings, seconds, device)
        return examination.verdict(bold), not examination.was_cut_short
    except Gone as gone:
        return type(gone.__cause__)(), False
    except Ruling as ruling:
        error = examination.largest_error if examination else None
        finite = error if error is not None and error < math.inf else None
        return Verdict(
            ruling.verdict, ruling.reason, max_abs_error=finite
        ), ruling.verdict == "wrong"
    except BaseException as error:
        return None if examination and examination.is_bold else _blame(error, pair), False
    finally:
        with contextlib.suppress(RuntimeError):
            if examination:
                examination.close()


def _tidy_gpu() -> tuple[bool, bool]:
    """Whether this process's context is spoiled, and whether the next pair will have room."""
    try:
        torch.cuda.synchronize()
        if torch.cuda.memory_reserved() > 1 << 30:
            torch.cuda.empty_cache()
        return False, _share_held_by_others() < 0.25
    except RuntimeError:
        return True, False


def serve(line: Line) -> None:
    warnings.simplefilter("ignore")
    device = "cuda" if _stand_ins.has_gpu() else "cpu"
    torch.set_num_threads(1)  # The other cores are compiling.
    if device == "cpu":
        _stand_ins.start()
    stopwatch = models.stopwatch(device == "cuda")
    line.send("ready")
    # A kernel's assertion, on inputs beyond the task's own, would print a line for each thread.
    os.dup2(sys.stdout.fileno(), sys.stderr.fileno())
    while True:
        pair, seconds, bold = line.receive()
        with contextlib.closing(Line(line.descriptors[0])) as theirs, neighbours_forgotten(pair):
            answer, at_rest = _judge(pair, theirs, seconds, bold, device, stopwatch)
            gc.collect()
            spoiled, has_room = _tidy_gpu() if device == "cuda" else (False, True)
            line.send((answer, spoiled, at_rest and has_room))
