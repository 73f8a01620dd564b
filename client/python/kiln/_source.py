"""CUDA C++ source, and what to compile it with."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

from kiln.v1 import kiln_pb2 as pb


@dataclass(frozen=True)
class Source:
    """CUDA C++ for `Connection.compile`.

    Attributes:
        text: The source itself.
        name: The file name that diagnostics use.
        defines: Macros. Each overrides a #define or a namespace-scope constexpr of its name.
        headers: The text of further headers, by the name that #include gives.
        options: Compiler options, such as "--use_fast_math".
        kernels: Templates to instantiate, such as "scale<float, 4>".
    """

    text: str = field(repr=False)
    _: KW_ONLY
    name: str = "kernel.cu"
    defines: Mapping[str, bool | int | float | str] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    options: Sequence[str] = ()
    kernels: Sequence[str] = ()

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], **settings: Any) -> "Source":
        """Reads a file. The headers that it includes go in `headers`."""
        text = Path(path).read_text(encoding="utf-8", errors="surrogateescape")
        return cls(text, **{"name": Path(path).name, **settings})


def listed(names: Sequence[str]) -> Sequence[str]:
    """One string is a list of one, and not of its letters."""
    return (names,) if isinstance(names, str) else names


def encode_source(source: Source) -> pb.Source:
    return pb.Source(
        name=source.name,
        text=source.text.encode(errors="surrogateescape"),
        headers={
            name: text.encode(errors="surrogateescape") for name, text in source.headers.items()
        },
        defines={
            name: str(int(value) if isinstance(value, bool) else value)
            for name, value in source.defines.items()
        },
        options=listed(source.options),
        kernels=listed(source.kernels),
    )
