"""Takes an extension from its sources to a module."""

import ctypes
import functools
import shutil
import sys
import tempfile
import threading
import types
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kiln._errors import CompileError
from kiln._source import Source
from kiln.torch._connections import get_connection
from kiln.torch._host.building import LIBRARY, Builder
from kiln.torch._host.cache import Cache, key_of
from kiln.torch._host.on_gpu import KernelsOnGpu
from kiln.torch._host.stand_in import KernelsStandingIn
from kiln.torch._host.toolchain import Toolchain, find_toolchain, stamps_of
from kiln.torch._host.units import cpp_unit, cuda_unit, joined
from kiln.torch._stand_ins import has_gpu, standing_in

_loaded: dict[tuple[str, str], types.ModuleType] = {}
_locks: dict[tuple[str, str], threading.Lock] = {}


@dataclass(frozen=True)
class Extension:
    """`cuda_flags` are for the CUDA sources' host code. Their own options are for the rest."""

    cpp: list[Source]
    cuda: list[Source]
    cpp_flags: list[str]
    cuda_flags: list[str]
    link_flags: list[str]
    with_cuda: bool


def _build(
    name: str, extension: Extension, toolchain: Toolchain, stand_in: bool, builder: Builder
) -> Path:
    units = [(cpp_unit(one, name, stand_in), extension.cpp_flags) for one in extension.cpp]
    for number, source in enumerate(extension.cuda):
        session = get_connection("cuda" if toolchain.on_gpu else "cpu")._session
        units.append((cuda_unit(session, source, number, name, stand_in), extension.cuda_flags))
    plain = all(flag.startswith(("-O", "-W", "-g", "-std=")) for flag in extension.cpp_flags)
    pair = plain and len(extension.cpp) == len(extension.cuda) == 1
    if pair and (both := joined(units[0][0], units[1][0])):
        try:
            return builder.library([(both, extension.cuda_flags)], extension.link_flags)
        except CompileError as error:
            # Declarations that clash with the definitions may be harmless in a file of their own.
            if all(one.file != extension.cpp[0].name for one in error.diagnostics):
                raise
    return builder.library(units, extension.link_flags)


def _open(entry: Path, cache: Cache) -> ctypes.PyDLL:
    """A copy, since two sources that differ only in their kernels must not share its statics."""
    with tempfile.TemporaryDirectory(".open", dir=cache.folder) as folder:
        try:
            return ctypes.PyDLL(str(shutil.copy(entry / LIBRARY, folder)))
        except OSError as error:
            cause = str(error).removeprefix(f"{folder}/{LIBRARY}: ")
            raise ImportError(f"the host code cannot be loaded: {cause}") from None


def _call(function: Any, argument: object) -> None:
    function.restype = ctypes.py_object
    function(ctypes.py_object(argument))


def load_extension(name: str, extension: Extension, verbose: bool) -> types.ModuleType:
    def say(text: str) -> None:
        if verbose and text:
            print(f"kiln: {name}: {text}", file=sys.stderr)

    toolchain = find_toolchain(has_gpu(), "-fopenmp" in extension.cpp_flags + extension.cuda_flags)
    stand_in = not toolchain.on_gpu and (extension.with_cuda or standing_in())
    sources = [vars(one) for one in (*extension.cpp, *extension.cuda)]
    stamps = stamps_of(extension.link_flags)
    key = key_of(toolchain.identity, name, extension, sources, stamps, stand_in)
    with _locks.setdefault((name, key), threading.Lock()):
        if (name, key) in _loaded:
            return _loaded[name, key]
        cache = Cache()
        # This entry says that the kernels compiled too.
        known = cache.find(key)
        entry = known and cache.find((known / "library").read_text())
        with ThreadPoolExecutor(1) as beside:
            # Which instances of a template there are, only the host code can say.
            if toolchain.on_gpu and not known and "template" not in repr(sources):
                beside.submit(KernelsOnGpu(extension.cuda, cache).ahead())
            builder = Builder(toolchain, cache, say)
            entry = entry or _build(name, extension, toolchain, stand_in, builder)
            library = _open(entry, cache)
        kernels = (
            KernelsOnGpu(extension.cuda, cache)
            if toolchain.on_gpu
            else KernelsStandingIn(extension.cuda, library)
        )
        _call(library.kiln_announce, kernels)
        if not known:
            say(kernels.compile_all())
            cache.get(key, functools.partial(_point_to, entry))
            cache.trim()
        module = types.ModuleType(name)
        module.__file__ = str(entry / LIBRARY)
        _call(library.kiln_start, module)
        _loaded[name, key] = module
        return module


def _point_to(entry: Path, folder: Path) -> None:
    (folder / "library").write_text(entry.name)
