"""Puts an exception in a few lines that a person or a model can act on."""

import re
import traceback
from collections.abc import Mapping

from kiln._errors import CompileError
from kiln.judge._pair import Pair, Program

# What CUDA's errors go on to say.
_ADVICE = re.compile(
    r"\n(Search for|CUDA kernel errors|For debugging|Compile with|Exception r).*", re.S
)


def _quoted(file: str, number: int, sources: Mapping[str, str], solution: Program) -> str:
    """A line of C++, with its place in the solution's file if it stands there just once."""
    lines = sources.get(file, "").split("\n")
    if not 0 < number <= len(lines) or not (text := lines[number - 1].strip()):
        return ""
    places = [at for at, one in enumerate(solution.text.split("\n"), 1) if one.strip() == text]
    return f"\n{solution.name}:{places[0]}: {text}" if len(places) == 1 else f"\n{text}"


def reason_for(error: BaseException, pair: Pair, sources: Mapping[str, str] | None = None) -> str:
    """`sources` has the texts that were last given to load_inline, by the compiler's names."""
    names = {"<task>": pair.task.name, "<solution>": pair.solution.name}
    if isinstance(error, SyntaxError) and error.filename in names:
        text = (error.text or "").strip()
        return f"{names[error.filename]}:{error.lineno}: {error.msg}\n{text}".strip()
    if isinstance(error, CompileError) and error.diagnostics:
        errors = [one for one in error.diagnostics if one.severity == "error"]
        first = (errors or error.diagnostics)[0]
        # An error in a header has notes that lead back to the line that caused it.
        own = next(
            (one for one in (first, *error.diagnostics) if one.file in (sources or ())), first
        )
        quote = _quoted(own.file, own.line, sources or {}, pair.solution)
        return f"{own.file}:{own.line}: {first.message}{quote}"
    text = _ADVICE.sub("", f"{type(error).__name__}: {error}").strip().removesuffix(":")
    if place := re.search(r"\b(cuda\.cu)[:(](\d+)", text):
        return text + _quoted(place[1], int(place[2]), sources or {}, pair.solution)
    frames = [one for one in traceback.extract_tb(error.__traceback__) if one.filename in names]
    return f"{names[frames[-1].filename]}:{frames[-1].lineno}: {text}" if frames else text
