"""Starts and ends the judge's processes, through one that has imported PyTorch."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kiln._errors import UnavailableError
from kiln.judge._line import Line

# The rest may hold a harness's keys.
_INHERITED = (
    *("PATH", "HOME", "LANG", "LC_", "LD_", "LIBRARY_PATH", "CPATH", "CC", "CXX", "PYTHON"),
    *("XDG_CACHE_HOME", "CUDA_", "CUBLAS", "CUDNN_", "NVIDIA_", "OMP_", "PYTORCH_", "TRITON_"),
    "CONDA_PREFIX",
)
_PATHS = ("KILN_CACHE_DIR", "KILN_NVRTC", "KILN_SERVER_PROGRAM")


class Child:
    """A process, which leads a group of its own, and the line to it."""

    def __init__(self, nursery: "Nursery", pid: int, line: Line) -> None:
        self._nursery, self._pid, self.line = nursery, pid, line
        self._status: int | None = None

    def kill(self) -> None:
        # Until it is waited for, its id cannot go to another process.
        if self._status is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._pid, signal.SIGKILL)

    def end(self, grace: float = 0) -> str:
        """Waits until it is gone, and says how it went."""
        deadline = time.monotonic() + grace
        while self._status is None:
            if time.monotonic() >= deadline:
                self.kill()
            self._status = self._nursery.ask("reap", self._pid)
            if self._status is None:
                time.sleep(0.005)
        self.line.close()
        if self._status < 0:
            return f"was ended by signal {-self._status} ({signal.strsignal(-self._status)})"
        return f"exited with status {self._status}"


class Nursery:
    """When this process ends, however that is, the children and `folder` go with it."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="kiln-judge-"))
        inherited = {name: one for name, one in os.environ.items() if name.startswith(_INHERITED)}
        # Its working folder is another.
        inherited |= {
            name: str(Path(shutil.which(path) or path).absolute())
            for name in _PATHS
            if (path := os.environ.get(name))
        }
        inherited["PATH"] = os.pathsep.join(str(Path(one).absolute()) for one in os.get_exec_path())
        paths = [str(Path(__file__).parents[2]), *inherited.get("PYTHONPATH", "").split(os.pathsep)]
        found = os.pathsep.join(str(Path(path).absolute()) for path in paths if path)
        self._line, theirs = Line.pair()
        self._lock = threading.Lock()
        with contextlib.closing(theirs):
            self._process = subprocess.Popen(
                [sys.executable, "-m", "kiln.judge._inside.parent", str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                cwd=self.folder,
                env={**inherited, "PYTHONPATH": found, **variables},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )

    def ask(self, *request: Any, descriptors: tuple[int, ...] = ()) -> Any:
        with self._lock:
            try:
                self._line.send(request, descriptors)
                return self._line.receive()
            except (EOFError, OSError):
                raise UnavailableError(
                    "the judge is closed, or its process has failed; it needs PyTorch"
                ) from None

    def start(self, role: str, gpu: str | None = None) -> Child:
        """Runs `serve` of that module of _inside, which sees only that GPU."""
        ours, theirs = Line.pair()
        with contextlib.closing(theirs):
            return Child(self, self.ask("fork", role, gpu, descriptors=(theirs.fileno(),)), ours)

    def close(self) -> None:
        with contextlib.suppress(UnavailableError):
            self.ask("end")
        self._process.wait()
        self._line.close()
