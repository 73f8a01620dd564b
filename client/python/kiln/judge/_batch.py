"""Reads a file of pairs, and keeps their verdicts in another, which a killed batch resumes from."""

import collections
import fcntl
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kiln._errors import FailedPreconditionError, InvalidArgumentError
from kiln._includes import read_text
from kiln.judge._pair import Pair, Program, Settings, check_constants
from kiln.judge._verdict import Verdict

FORMAT = 1


@dataclass(frozen=True)
class Entry:
    """`fields` are those of its line."""

    line: int
    fields: dict[str, Any]
    pair: Pair


def _lines(path: Path, text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(text.split("\n"), 1):
        try:
            fields = json.loads(line) if line.strip() else None
        except ValueError as error:
            raise InvalidArgumentError(f"{path}:{number} is not JSON: {error}") from None
        if isinstance(fields, dict):
            yield number, fields
        elif line.strip():
            raise InvalidArgumentError(f"{path}:{number} is not a JSON object")


def read_pairs(path: Path, settings: Settings) -> list[Entry]:
    """A path is taken from the file's own folder, or failing that from the working one."""
    programs: dict[tuple[str, str], Program] = {}

    def program(role: str, given: Any) -> Program:
        if not isinstance(given, str) or not given:
            raise InvalidArgumentError(f'expected a path or source text as "{role}"')
        if (role, given) not in programs:
            is_beside = "\n" not in given and os.path.exists(path.parent / given)  # noqa: PTH110
            programs[role, given] = Program.of(role, path.parent / given if is_beside else given)
        return programs[role, given]

    entries = []
    for number, fields in _lines(path, read_text(path)):
        try:
            task, solution = (program(role, fields.get(role)) for role in ("task", "solution"))
        except InvalidArgumentError as error:
            raise InvalidArgumentError(f"{path}:{number}: {error}") from None
        entries.append(Entry(number, fields, Pair(task, solution, settings)))
    if not entries:
        raise InvalidArgumentError(f"{path} has no pairs")
    check_constants([one.pair for one in entries])
    return entries


def _names(fields: dict[str, Any]) -> tuple[str, str]:
    return str(fields.get("task")), str(fields.get("solution"))


class Ledger:
    """A line is added as each verdict comes. Verdicts on pairs of another batch stay.

    Attributes:
        verdicts: Those that there are, by the entries' places.
    """

    def __init__(self, path: Path, entries: list[Entry]) -> None:
        self._path, self._entries = path, entries
        try:
            self._file = path.open("a+b")
        except OSError as error:
            raise InvalidArgumentError(f"cannot write {path}: {error.strerror}") from None
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._resume()
        except BlockingIOError:
            self._file.close()
            raise FailedPreconditionError(f"another batch is writing to {path}") from None
        except BaseException:
            self._file.close()
            raise

    def _read(self) -> list[dict[str, Any]]:
        self._file.seek(0)
        whole, end, last = self._file.read().rpartition(b"\n")
        start = b'{"format": '
        is_torn = last.startswith(start) or start.startswith(last)
        text = (whole if is_torn else whole + end + last).decode("utf-8-sig", "replace")
        records = []
        for number, fields in _lines(self._path, text):
            try:
                if fields["format"] == FORMAT and fields["key"]:
                    Verdict.from_dict(fields)
                    records.append(fields)
                    continue
            except (KeyError, TypeError):
                pass
            raise InvalidArgumentError(
                f"{self._path}:{number} is not a verdict of format {FORMAT}; name another file"
            )
        self._file.truncate(len(whole + end))
        return records

    def _resume(self) -> None:
        known = collections.defaultdict(list)
        for record in self._read():
            known[(*_names(record), record["key"])].append(record)
        self.verdicts: dict[int, Verdict] = {}
        for place, entry in enumerate(self._entries):
            if found := known[(*_names(entry.fields), entry.pair.key)]:
                self.verdicts[place] = Verdict.from_dict(found.pop(0))
        ours = {_names(entry.fields) for entry in self._entries}
        self._others = [one for found in known.values() for one in found if _names(one) not in ours]

    def _record(self, place: int) -> dict[str, Any]:
        entry, own = self._entries[place], {"format": FORMAT}
        return own | entry.fields | own | self.verdicts[place].as_dict() | {"key": entry.pair.key}

    def add(self, place: int, verdict: Verdict) -> None:
        self.verdicts[place] = verdict
        self._file.write(json.dumps(self._record(place)).encode() + b"\n")
        self._file.flush()

    def put_in_order(self) -> None:
        records = [*map(self._record, sorted(self.verdicts)), *self._others]
        path = self._path.resolve()
        aside = path.with_name(f".{path.name}.new")
        with aside.open("w") as file:
            file.writelines(json.dumps(one) + "\n" for one in records)
            file.flush()
            os.fsync(file.fileno())
        aside.replace(path)

    def close(self) -> None:
        self._file.close()
