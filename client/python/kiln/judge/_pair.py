"""A task, a solution, and how they are to be judged."""

import ast
import contextlib
import hashlib
import linecache
import math
import os
import sys
import types
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from kiln._errors import InvalidArgumentError
from kiln._includes import read_text
from kiln._source import wrong

# A path, or source text, which has more than one line.
Given = str | os.PathLike[str]

PRECISIONS = ("float32", "float16", "bfloat16", "float64")


def _bound_by(statement: ast.stmt) -> set[str]:
    if not isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.ImportFrom):
        return set()
    nodes = list(ast.walk(statement))
    imported = {one.asname or one.name for one in nodes if isinstance(one, ast.alias)}
    names = (one for one in nodes if isinstance(one, ast.Name))
    return imported | {one.id for one in names if isinstance(one.ctx, ast.Store)}


@dataclass(frozen=True)
class Program:
    """`folder` is where it imports its neighbours from, if it is a file."""

    name: str
    text: str
    folder: str = ""

    @classmethod
    def of(cls, role: str, given: "Given | Program") -> "Program":
        if isinstance(given, Program):
            return given
        if not isinstance(given, str | os.PathLike):
            raise wrong(role, given, "a path, or source text")
        if isinstance(given, str) and "\n" in given:
            return cls(f"{role}.py", given.removeprefix("\ufeff"))
        text = read_text(given).encode(errors="surrogateescape").decode(errors="replace")
        return cls(Path(given).name, text, str(Path(given).resolve().parent))

    def may_bind(self, name: str) -> bool:
        with contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            return any(name in _bound_by(one) for one in ast.parse(self.text).body)
        return True

    def run(
        self, role: str, constants: Mapping[str, Any], start: Mapping[str, Any]
    ) -> types.ModuleType:
        """As the module `role`, which has the names of `start` to begin with."""
        tree = ast.parse(self.text, f"<{role}>")
        tree.body = [*self._with_constants(tree.body, constants)]
        module = sys.modules[f"kiln_{role}"] = types.ModuleType(f"kiln_{role}")
        vars(module).update({name: one for name, one in start.items() if name[:2] != "__"})
        module.__file__ = str(Path(self.folder, self.name))
        # Triton reads its kernels' source.
        lines = [f"{line}\n" for line in self.text.replace("\r\n", "\n").split("\n")]
        linecache.cache[f"<{role}>"] = len(self.text), None, lines, f"<{role}>"
        exec(compile(tree, f"<{role}>", "exec", dont_inherit=True), vars(module))
        return module

    @staticmethod
    def _with_constants(body: list[ast.stmt], constants: Mapping[str, Any]) -> Iterator[ast.stmt]:
        for statement in body:
            yield statement
            for name in sorted(_bound_by(statement) & set(constants)):
                yield ast.parse(f"{name} = {constants[name]!r}").body[0]


@dataclass(frozen=True)
class Settings:
    """The keywords of `judge`."""

    constants: Mapping[str, Any] = field(default_factory=dict)
    timeout: float = 120.0
    atol: float | None = None
    rtol: float | None = None
    seed: int = 42
    trials: int = 3
    timed_calls: int = 20
    compiled: bool = False
    precision: str | None = None

    def __post_init__(self) -> None:
        for name, kind, least in [
            ("timeout", float, 0.001),
            ("atol", float, 0),
            ("rtol", float, 0),
            ("seed", int, 0),
            ("trials", int, 1),
            ("timed_calls", int, 0),
        ]:
            value = getattr(self, name)
            fits = isinstance(value, (kind, int)) and least <= cast(float, value) < math.inf
            if not fits and not (value is None and name.endswith("tol")):
                number = "a whole number" if kind is int else "a number"
                raise wrong(name, value, f"{number} of at least {least}")
        if self.precision not in (None, *PRECISIONS):
            raise wrong("precision", self.precision, f"one of {', '.join(PRECISIONS)}")
        for name, value in self.constants.items():
            try:
                ast.literal_eval(repr(value))
            except (ValueError, SyntaxError):
                raise wrong(name, value, "a value that Python can write as a literal") from None


@dataclass(frozen=True)
class Pair:
    task: Program
    solution: Program
    settings: Settings

    @classmethod
    def of(cls, task: Given | Program, solution: Given | Program, settings: Settings) -> "Pair":
        return cls(Program.of("task", task), Program.of("solution", solution), settings)

    @property
    def key(self) -> str:
        """Changes with anything of its own that could change its verdict."""
        settings = vars(self.settings) | {"constants": sorted(self.settings.constants.items())}
        parts = self.task.text, self.solution.text, sorted(settings.items())
        return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def check_constants(pairs: list[Pair]) -> None:
    """Each must be some pair's, or it is a misspelling that would leave a task at its full size."""
    for name in pairs[0].settings.constants if pairs else ():
        if not any(one.task.may_bind(name) or one.solution.may_bind(name) for one in pairs):
            raise InvalidArgumentError(
                f"{name} is to be set, and no task or solution assigns to it at its top level",
                subject=name,
            )
