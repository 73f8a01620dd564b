"""Holds a solution to the #include lines that PyTorch's load_inline would need.

Kiln's precompiled header declares PyTorch's CUDA interface unasked. A solution that leans on that
would be judged correct, and then not build without Kiln.
"""

import re
from collections.abc import Iterable
from pathlib import Path

from kiln._errors import CompileError
from kiln._results import Diagnostic, Severity
from kiln._source import Source

_HOMES = {
    "c10/cuda/CUDAException.h": r"C10_CUDA_(?:CHECK|KERNEL_LAUNCH_CHECK)",
    "ATen/cuda/Exceptions.h": r"AT_CUDA_CHECK|TORCH_CUDABLAS_CHECK",
    "c10/cuda/CUDAStream.h": r"(?<=cuda::)(?:get(?:Current|Default)CUDAStream|CUDAStream)",
    "c10/cuda/CUDAGuard.h": r"(?<=cuda::)(?:Optional)?CUDA(?:Stream)?Guard",
    "ATen/cuda/CUDAContextLight.h": r"(?<=cuda::)get\w*(?:DeviceProperties|CUDABlasHandle)",
}
# No other header of PyTorch's leads to those.
_INCLUDE = re.compile(r'#\s*include\s*["<]([\w/]*(?:cuda|cudnn|THC)/[\w/.]+)')
_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)


def _reached_from(text: str, folder: Path, found: set[str]) -> set[str]:
    for name in set(_INCLUDE.findall(text)) - found:
        found.add(name)
        if (folder / name).is_file():
            _reached_from((folder / name).read_text(errors="replace"), folder, found)
    return found


def check_includes(sources: Iterable[Source], folder: Path) -> None:
    """`folder` has PyTorch's headers."""
    for source in sources:
        whole = "\n".join([source.text, *source.headers.values()])
        reached = _reached_from(whole, folder, set())
        code = _COMMENT_OR_STRING.sub(lambda one: "\n" * one[0].count("\n"), source.text)
        # A macro that is never expanded may name anything.
        code = re.sub(r"#\s*define(?:.*\\\r?\n)*.*", lambda one: "\n" * one[0].count("\n"), code)
        for header, names in _HOMES.items():
            use = re.search(rf"\b(?:{names})\b", code)
            if not use or header in reached or not (folder / header).exists():
                continue
            if not re.search(rf"#\s*define\s+{use[0]}\b", whole):
                wanted = header.replace("Light", "")
                error = CompileError(f"{use[0]} is undefined; it needs #include <{wanted}>")
                line = code.count("\n", 0, use.start()) + 1
                error.diagnostics = (
                    Diagnostic(Severity("error"), source.name, line, 1, str(error)),
                )
                raise error
