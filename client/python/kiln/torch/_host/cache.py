"""Keeps what the host compiler makes, a folder for each key, for any number of processes."""

import contextlib
import fcntl
import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import ClassVar

from kiln._errors import FailedPreconditionError

MOST_BYTES = 4 << 30
# Another process may be reading an entry that it found this lately.
SECONDS_IN_USE = 600
SECONDS_BETWEEN_TRIMS = 60
_CHECKSUM = "checksum"


def key_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="surrogateescape")).hexdigest()


def _checksum(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.name != _CHECKSUM:
            digest.update(os.fsencode(path.name))
            with path.open("rb") as file:
                while chunk := file.read(1 << 20):
                    digest.update(chunk)
    return digest.hexdigest()


def is_whole(folder: Path) -> bool:
    try:
        return (folder / _CHECKSUM).read_bytes() == _checksum(folder).encode()
    except OSError:
        return False


def _default_folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME", "")
    home = Path(base) if base.startswith("/") else Path.home() / ".cache"
    return Path(os.environ.get("KILN_CACHE_DIR") or home / "kiln").absolute()


class Cache:
    """An entry is made aside and renamed into place, under a lock that ends with its holder.

    Attributes:
        inherited: Another cache's folder, for a process that may only read it.
    """

    inherited: ClassVar[Path | None] = None

    def __init__(self) -> None:
        # The name has the format's version.
        self.folder = _default_folder() / "host-1"
        try:
            self.folder.parent.mkdir(0o700, parents=True, exist_ok=True)
            self.folder.mkdir(0o700, exist_ok=True)
        except OSError as error:
            raise FailedPreconditionError(
                f"cannot make {self.folder} for compiled host code: {error.strerror}; "
                "set KILN_CACHE_DIR to a folder that you can write to"
            ) from None
        status = self.folder.stat()
        if status.st_uid != os.geteuid() or status.st_mode & 0o022:
            raise FailedPreconditionError(
                f"{self.folder} holds code that this process would run, and another account can "
                "write to it; make it yours alone, or set KILN_CACHE_DIR"
            )

    def find(self, key: str, checked: bool = True) -> Path | None:
        for entry in (folder / key for folder in (self.folder, self.inherited) if folder):
            with contextlib.suppress(OSError):
                os.utime(entry)
            if is_whole(entry) if checked else (entry / _CHECKSUM).exists():
                return entry
        return None

    def get(self, key: str, make: Callable[[Path], None], checked: bool = True) -> Path:
        """`make` fills a new folder. One that is too large to read each time is not checked."""
        if found := self.find(key, checked):
            return found
        with self._lock(key):
            if found := self.find(key, checked):
                return found
            # An orphaned compiler may still be writing to the folder of a process that was killed.
            aside = self.folder / f"{key}.{os.urandom(8).hex()}"
            aside.mkdir()
            try:
                make(aside)
                (aside / _CHECKSUM).write_text(_checksum(aside))
                shutil.rmtree(self.folder / key, ignore_errors=True)
                return aside.rename(self.folder / key)
            finally:
                shutil.rmtree(aside, ignore_errors=True)

    @contextlib.contextmanager
    def _lock(self, key: str) -> Iterator[None]:
        """Keys share 4096 locks, so `make` must not ask for another entry."""
        locks = self.folder / "locks"
        locks.mkdir(exist_ok=True)
        with (locks / key[:3]).open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def trim(self) -> None:
        """Removes the least recently used entries that are over the limit, and what kills left."""
        # Going through thousands of entries takes longer than a kernel takes to compile.
        stamp = self.folder / "locks" / "trimmed"
        if stamp.exists() and stamp.stat().st_mtime > time.time() - SECONDS_BETWEEN_TRIMS:
            return
        stamp.touch()
        entries = []
        for entry in self.folder.iterdir():
            with contextlib.suppress(OSError):
                size = sum(path.stat().st_size for path in entry.iterdir())
                entries.append((entry.stat().st_mtime, size, entry))
        total = 0
        for used, size, entry in sorted(entries, reverse=True):
            total += size
            unwanted = entry.name != "locks" and (total > MOST_BYTES or "." in entry.name)
            if unwanted and used < time.time() - SECONDS_IN_USE:
                shutil.rmtree(entry, ignore_errors=True)
