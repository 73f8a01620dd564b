"""Compiles and links host code, through the cache."""

import functools
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import ClassVar

from kiln._errors import CompileError
from kiln.torch._host.cache import Cache, is_whole, key_of
from kiln.torch._host.toolchain import HERE, Toolchain, stamps_of
from kiln.torch._host.units import Unit

LIBRARY = "library.so"
_HEADER = HERE / "include/kiln_host.h"
_TORCH_PYTHON = "libtorch_python.so"
_CUDA_CALL = re.compile(r"\bUND (cu(?:da|blas|dnn|rand|fft|sparse|solver)?[A-Z]\w*)")
# The real runtime would be handed a stub, or the address of a variable's shadow.
_NAMES_A_KERNEL = re.compile(
    r"cuda(?:Launch(?!HostFunc)|Func|Occupancy|GetKernel|.*Symbol|.*KernelNode)"
)


def _sorted_flags(flags: Sequence[str], unit: Unit) -> tuple[list[str], list[str]]:
    """Those that the precompiled header must share, and the rest."""
    # Optimising takes time and a header of its own, and gains nothing without a loop.
    levels = [flag for flag in flags if flag.startswith("-O")][-1:]
    optimised = ["-O2"] if levels not in ([], ["-O0"]) and unit.has_loops else []
    shared = [flag for flag in flags if flag.startswith(("-std=", "-f", "-m", "-pthread"))]
    rest = [
        flag for flag in flags if flag not in shared and not flag.startswith(("-O", "-W", "-g"))
    ]
    shared = [flag for flag in shared if flag not in ("-std=c++17", "-fPIC")]
    return shared + optimised + unit.parts_of_torch, rest


class Builder:
    """Attributes:
    ask_for_groundwork: Has another process call `groundwork`, for the cache that is inherited.
    """

    ask_for_groundwork: ClassVar[Callable[[Sequence[str]], None] | None] = None

    def __init__(self, toolchain: Toolchain, cache: Cache, say: Callable[[str], None]) -> None:
        self._toolchain = toolchain
        self._cache = cache
        self._say = say

    def _header(self, flags: Sequence[str]) -> Path:
        def make(folder: Path) -> None:
            print("kiln: precompiling PyTorch's headers, which is done once", file=sys.stderr)
            toolchain = self._toolchain
            own = [
                "-Xclang",
                "-fno-pch-timestamp",
                "-fpch-instantiate-templates",
            ] * toolchain.is_clang
            # GCC looks for it beside the file that is included, and reads that if it does not fit.
            (folder / "start.h").write_text(f'#include "{_HEADER}"\n')
            made = folder / ("clang.pch" if toolchain.is_clang else "start.h.gch")
            toolchain.run(*toolchain.flags, *flags, *own, "-xc++-header", _HEADER, "-o", made)

        return self._cache.get(key_of(self._toolchain.identity, "header", flags), make, False)

    def _runtime(self, name: str) -> Path:
        def make(folder: Path) -> None:
            source = HERE / "runtime" / f"{name}.cpp"
            self._toolchain.run(
                *self._toolchain.flags, "-O2", "-c", source, "-o", folder / "code.o"
            )

        return self._cache.get(key_of(self._toolchain.identity, name), make) / "code.o"

    def _torch_python(self) -> Path:
        """An empty library of that name, which links in a fraction of the real one's time.

        The real one is loaded already, and through it all that PyTorch needs, CUDA's runtime too.
        """

        def make(folder: Path) -> None:
            empty = "-shared", "-nostdlib", "-xc", os.devnull, f"-Wl,-soname,{_TORCH_PYTHON}"
            self._toolchain.run(*empty, "-o", folder / _TORCH_PYTHON)

        return (
            self._cache.get(key_of(self._toolchain.identity, _TORCH_PYTHON), make) / _TORCH_PYTHON
        )

    def _compile(self, unit: Unit, flags: Sequence[str], header: Path, folder: Path) -> None:
        self._say("compiling host code")
        clangs = header / "clang.pch"
        start = ("-include-pch", clangs) if clangs.exists() else ("-include", header / "start.h")
        with tempfile.TemporaryDirectory(dir=folder) as sources:
            for name, text in {**unit.headers, "<host code>": unit.text}.items():
                path = Path(sources, name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, "utf-8", "surrogateescape")
            self._toolchain.run(
                *("-I.", *self._toolchain.flags, *flags),
                *start,
                *("-c", "-xc++", "<host code>", "-o", folder / "code.o"),
                folder=Path(sources),
            )

    def _object(self, unit: Unit, flags: Sequence[str]) -> Path:
        shared, rest = _sorted_flags(flags, unit)
        key = key_of(self._toolchain.identity, unit.key, shared, rest)
        while not (found := self._cache.find(key)):
            header = self._header(shared)
            try:
                self._cache.get(key, functools.partial(self._compile, unit, shared + rest, header))
            except CompileError as error:
                # Reading the header takes as long as compiling, and its damage is no plain error.
                plain = error.diagnostics and not re.search("fatal|internal|PLEASE", str(error))
                if plain or header.parent != self._cache.folder or is_whole(header):
                    raise
                shutil.rmtree(header, ignore_errors=True)
        return found / "code.o"

    def _link(self, objects: Sequence[Path], flags: Sequence[str], folder: Path) -> None:
        """A call that cannot work here is given a definition that says so."""
        toolchain, library = self._toolchain, folder / LIBRARY
        command = ["-Wl,--no-as-needed", *map(str, objects), *toolchain.link_flags, *flags]
        command += ["-o", str(library)]
        toolchain.run(*command)
        listed = subprocess.check_output(["readelf", "-W", "--dyn-syms", library], text=True)
        missing = _CUDA_CALL.findall(listed)
        reason = "needs a GPU on this machine"
        if toolchain.on_gpu:
            missing, reason = [*filter(_NAMES_A_KERNEL.match, missing)], "is not supported by Kiln"
        if missing:
            source = folder / "refusals.cpp"
            source.write_text(
                "#include <stdexcept>\n"
                + "".join(
                    f'extern "C" void {name}() {{ throw std::runtime_error("{name} {reason}"); }}\n'
                    for name in missing
                )
            )
            toolchain.run("-fPIC", source, *command)

    def _shared_parts(self, pool: ThreadPoolExecutor) -> list[Future[Path]]:
        place = ["on_gpu"] if self._toolchain.on_gpu else ["stand_in", "stand_in_device"]
        runtime = [pool.submit(self._runtime, name) for name in ("bindings", "kernels", *place)]
        return [*runtime, pool.submit(self._torch_python)]

    def groundwork(self, flags: Sequence[str]) -> None:
        """Builds what all sources with these flags have in common."""
        with ThreadPoolExecutor() as pool:
            for made in [pool.submit(self._header, list(flags)), *self._shared_parts(pool)]:
                made.result()

    def library(self, units: Sequence[tuple[Unit, Sequence[str]]], flags: Sequence[str]) -> Path:
        """The entry that holds it. Each unit comes with its flags, and `flags` are the linker's."""
        for unit, own in units if Builder.ask_for_groundwork else ():
            Builder.ask_for_groundwork(_sorted_flags(own, unit)[0])  # type: ignore[misc]
        with ThreadPoolExecutor() as pool:
            made = [pool.submit(self._object, *unit) for unit in units] + self._shared_parts(pool)
        objects = [one.result() for one in made]
        key = key_of([one.parent.name for one in objects], flags, stamps_of(flags))
        return self._cache.get(key, functools.partial(self._link, objects, flags))
