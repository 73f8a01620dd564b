"""The system's C++ compiler, and the headers and libraries that host code is built against."""

import functools
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from kiln._errors import CompileError, FailedPreconditionError
from kiln._installation import cuda_headers
from kiln._results import Diagnostic, Severity
from kiln.torch._host.cache import key_of

HERE = Path(__file__).parent
_TORCH = Path(torch.__file__).parent
_DIAGNOSTIC = re.compile(r"^(.+?):(\d+):(\d+): (?:fatal )?(error|warning|note): (.*)", re.MULTILINE)


def _compiler(openmp: bool) -> list[str]:
    """Clang is three times as quick with a precompiled header, but PyTorch's OpenMP is GCC's."""
    named = shlex.split(os.environ.get("CXX", ""))
    clangs = ["clang++", *(f"clang++-{version}" for version in range(22, 13, -1))]
    usual = [*([] if openmp else clangs), "g++", "c++"]
    if found := next(filter(None, map(shutil.which, named[:1] or usual)), None):
        return [found, *named[1:]]
    raise FailedPreconditionError(
        f"CXX is {named[0]}, and there is no such program"
        if named
        else "host code needs a C++ compiler; install clang or g++, or set CXX"
    )


def torch_headers() -> Path:
    """Conda's PyTorch has them with the environment's other headers."""
    return _TORCH / "include" if (_TORCH / "include/ATen").exists() else Path(sys.prefix, "include")


def _in_nvidias_wheels(pattern: str) -> list[Path]:
    return sorted(_TORCH.parent.glob(f"nvidia/*/{pattern}"))


@dataclass(frozen=True)
class Toolchain:
    """`identity` changes with anything here that could change what is built."""

    command: tuple[str, ...]
    on_gpu: bool
    identity: str

    @functools.cached_property
    def is_clang(self) -> bool:
        return "clang" in Path(self.command[0]).name or "clang" in self.run("--version")

    @functools.cached_property
    def flags(self) -> list[str]:
        # With a GPU, the structs must be those of the runtime that PyTorch has loaded.
        ours, theirs = cuda_headers(), _in_nvidias_wheels("include")
        cuda = [*theirs, *ours] if self.on_gpu else [*ours, *theirs]
        if not any((folder / "crt/host_defines.h").exists() for folder in cuda):
            raise FailedPreconditionError(
                "host code needs CUDA's headers, and the Python client alone has none; install "
                "Kiln's full package, or set CUDA_HOME"
            )
        python = Path(sysconfig.get_path("include"))
        if not (python / "Python.h").exists():
            raise FailedPreconditionError(f"host code needs {python}/Python.h; install python3-dev")
        own = torch_headers()
        folders = [own, own / "torch/csrc/api/include", python, *cuda]
        return [
            *("-std=c++17", "-fPIC", "-fvisibility=hidden", "-w", f"-I{HERE / 'include'}"),
            # At -O0 GCC is slower, as it generates every static function of the headers.
            *([] if self.is_clang else ["-Og"]),
            f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
            *([] if self.on_gpu else ["-DKILN_STAND_IN"]),
            *(f"-isystem{folder}" for folder in folders),
        ]

    @functools.cached_property
    def link_flags(self) -> list[str]:
        linker = next((name for name in ("mold", "lld") if shutil.which(f"ld.{name}")), None)
        return [
            # Its own definitions of the CUDA runtime's calls come before the real ones.
            *("-shared", "-s", "-Wl,-Bsymbolic", f"-L{_TORCH / 'lib'}"),
            *([f"-fuse-ld={linker}"] if linker else []),
        ]

    def run(self, *arguments: str | Path, folder: Path | None = None) -> str:
        done = subprocess.run(
            [*self.command, *arguments],
            cwd=folder,
            env=os.environ | {"LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
        if done.returncode != 0:
            error = CompileError(done.stdout or f"{self.command[0]} ended with {done.returncode}")
            error.diagnostics = tuple(
                Diagnostic(Severity(severity), file, int(line), int(column), message)
                for file, line, column, severity, message in _DIAGNOSTIC.findall(done.stdout)
            )
            raise error
        return done.stdout


def stamps_of(paths: Sequence[str | Path]) -> list[tuple[str, int, int]]:
    """Of those that are files."""
    found = [(os.path.realpath(path), Path(path).stat()) for path in paths if os.path.isfile(path)]  # noqa: PTH113
    return [(path, status.st_size, status.st_mtime_ns) for path, status in found]


@functools.cache
def _own_files() -> str:
    paths = sorted(
        path for kind in ("include/**/*.h", "runtime/*", "*.py") for path in HERE.glob(kind)
    )
    return key_of(HERE, *(path.read_bytes() for path in paths))


def find_toolchain(on_gpu: bool, openmp: bool = False) -> Toolchain:
    command = _compiler(openmp)
    headers = [folder / "cuda_runtime_api.h" for folder in cuda_headers()]
    versions = (torch.__version__, torch.version.git_version, _TORCH, sys.version)
    stamps = stamps_of([*filter(None, map(shutil.which, command)), *headers])
    return Toolchain(
        tuple(command), on_gpu, key_of(command, on_gpu, versions, stamps, _own_files())
    )
