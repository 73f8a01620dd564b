"""`torch.utils.cpp_extension`, with a `load_inline` and a `load` that need no nvcc.

from kiln.torch.cpp_extension import load_inline  # was: from torch.utils.cpp_extension import ...
"""

import dataclasses
import json
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import kiln
from kiln._source import Source, source_of, strings, wrong
from kiln.torch._errors import as_runtime_error
from kiln.torch._host.loading import Extension, load_extension

__all__ = ["load", "load_inline"]

Paths = Sequence[str | os.PathLike[str]]


def _words(name: str, flags: Any) -> list[str]:
    """PyTorch joins them into a command for a shell."""
    try:
        return shlex.split(" ".join(strings(name, flags)))
    except ValueError as error:
        raise wrong(name, flags, f"words for a shell ({error})") from None


def _without_folders(words: list[str]) -> tuple[list[str], list[Path]]:
    """Headers are gathered from the folders, so that their content is part of every key."""
    rest, folders, remaining = [], [], iter(words)
    for word in remaining:
        if flag := next((one for one in ("-I", "-isystem") if word.startswith(one)), None):
            folders.append(Path(word.removeprefix(flag).lstrip("=") or next(remaining, "")))
        else:
            rest.append(word)
    return rest, folders


def _host_part(nvcc_words: list[str]) -> list[str]:
    """The server applies the defines."""
    flags = []
    for before, word in zip(["", *nvcc_words], nvcc_words, strict=False):
        flag, _, value = word.partition("=")
        if before in ("-Xcompiler", "--compiler-options"):
            flags += word.replace(",", " ").split()
        elif flag in ("-Xcompiler", "--compiler-options"):
            flags += value.replace(",", " ").split()
        elif word.startswith("-O") and before not in ("-Xptxas", "--ptxas-options"):
            flags.append(word)
        elif word.endswith("c++20"):
            flags.append("-std=c++20")
    return flags


def _yielding_to_its_own(source: Source) -> Source:
    """The server lets a -D override the source's #define. With nvcc it is the reverse."""
    whole = "\n".join([source.text, *source.headers.values()])
    own = set(re.findall(r"#\s*(?:define|undef)\s+(\w+)", whole))
    lines, options = "", list(source.options)
    for before, word in zip(["", *source.options], source.options, strict=False):
        name, equals, value = word.removeprefix("-D").partition("=")
        if name in own and (before == "-D" or word.startswith("-D")):
            lines += f"#define {name} {value if equals else 1}\n"
            options.append(f"-U{name}")
    text = f"{lines}#line 1\n{source.text}"
    return dataclasses.replace(source, text=text, options=options) if lines else source


def _load(name: str, files: Sequence[Source | Path], given: Mapping[str, Any]) -> Any:
    if not isinstance(name, str) or not name.isidentifier():
        raise wrong("name", name, "an identifier")
    for key in ("sycl_sources", "with_sycl", "is_standalone"):
        if given.get(key):
            raise kiln.InvalidArgumentError(f"Kiln does not support {key}", subject=key)
    cpp_flags, cpp_folders = _without_folders(_words("extra_cflags", given["extra_cflags"]))
    options, folders = _without_folders(_words("extra_cuda_cflags", given["extra_cuda_cflags"]))
    # Kiln brings CUDA's and PyTorch's headers itself.
    search = [
        folder
        for folder in (*map(Path, given["extra_include_paths"] or ()), *cpp_folders, *folders)
        if not any((folder / one).exists() for one in ("cuda_runtime.h", "ATen", "torch/types.h"))
    ]
    cpp, cuda = [], []
    for file in files:
        if file.name.endswith((".cu", ".cuh")):
            cuda.append(_yielding_to_its_own(source_of(file, options=options, search=search)))
        else:
            cpp.append(source_of(file, search=search))
    # PyTorch's own copies are linked where there is a GPU.
    link_flags = [
        word
        for word in _words("extra_ldflags", given["extra_ldflags"])
        if word not in ("-lcublas", "-lcublasLt", "-lcudart")
    ]
    with_cuda = bool(cuda or given["with_cuda"])
    extension = Extension(cpp, cuda, cpp_flags, _host_part(options), link_flags, with_cuda)
    module = load_extension(name, extension, given["verbose"])
    return module if given["is_python_module"] else module.__file__


def _bindings(functions: Any) -> str:
    if isinstance(functions, str | list):
        functions = {name: name for name in strings("functions", functions)}
    if not isinstance(functions, dict):
        raise wrong("functions", functions, "a list or a dict")
    lines = (
        f'm.def("{name}", {name}, {json.dumps(text, ensure_ascii=False)});\n'
        for name, text in functions.items()
    )
    return (
        f'\n#line 1 "<functions>"\nPYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {{ {"".join(lines)}}}'
    )


def load_inline(
    name: str,
    cpp_sources: str | Sequence[str],
    cuda_sources: str | Sequence[str] | None = None,
    sycl_sources: str | Sequence[str] | None = None,
    functions: str | list[str] | dict[str, str] | None = None,
    extra_cflags: Sequence[str] | None = None,
    extra_cuda_cflags: Sequence[str] | None = None,
    extra_sycl_cflags: Sequence[str] | None = None,
    extra_ldflags: Sequence[str] | None = None,
    extra_include_paths: Paths | None = None,
    build_directory: str | None = None,
    verbose: bool = False,
    with_cuda: bool | None = None,
    with_sycl: bool | None = None,
    is_python_module: bool = True,
    with_pytorch_error_handling: bool = True,
    keep_intermediates: bool = True,
    use_pch: bool = False,
    no_implicit_headers: bool = False,
) -> Any:
    """As `torch.utils.cpp_extension.load_inline`.

    Raises:
        CompileError: A RuntimeError too. Its lines are those of main.cpp and cuda.cu, which are
            `cpp_sources` and `cuda_sources` as they were given.
    """
    given = dict(locals())
    try:
        text = "\n".join(strings("cpp_sources", cpp_sources))
        files = [
            Source(text + ("" if functions is None else _bindings(functions)), name="main.cpp")
        ]
        if cuda_sources:
            files.append(Source("\n".join(strings("cuda_sources", cuda_sources)), name="cuda.cu"))
        return _load(name, files, given)
    except kiln.Error as error:
        raise as_runtime_error(error) from None


def load(
    name: str,
    sources: str | Paths,
    extra_cflags: Sequence[str] | None = None,
    extra_cuda_cflags: Sequence[str] | None = None,
    extra_sycl_cflags: Sequence[str] | None = None,
    extra_ldflags: Sequence[str] | None = None,
    extra_include_paths: Paths | None = None,
    build_directory: str | None = None,
    verbose: bool = False,
    with_cuda: bool | None = None,
    with_sycl: bool | None = None,
    is_python_module: bool = True,
    is_standalone: bool = False,
    keep_intermediates: bool = True,
) -> Any:
    """As `torch.utils.cpp_extension.load`."""
    given = dict(locals())
    paths = [sources] if isinstance(sources, str | os.PathLike) else sources
    try:
        return _load(name, [Path(path) for path in paths], given)
    except kiln.Error as error:
        raise as_runtime_error(error) from None


def _replace_pytorchs() -> None:
    # The import would start the driver, only to say that there is a toolkit and no GPU.
    with mock.patch("torch.cuda.is_available", return_value=True):
        from torch.utils import cpp_extension
    vars(cpp_extension).update(load_inline=load_inline, load=load)


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    from torch.utils import cpp_extension

    return getattr(cpp_extension, name)
