"""Turns each source into the text that the host compiler is given."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from kiln._errors import FailedPreconditionError
from kiln._session import Session
from kiln._source import Source, encode_source
from kiln.torch._host.cache import key_of
from kiln.v1 import kiln_pb2 as pb


def _include(names: str) -> str:
    return rf'(?m)^[ \t]*#[ \t]*include[ \t]*["<](?:{names})[">]'


# kiln_host.h stands for these.
_ALWAYS = {
    _include(r"torch/(?:extension|python|torch|script)\.h|pybind11/\w+\.h|cuda\.h"): "",
}
# CPU tensors stand in for CUDA's. Macros would change PyTorch's own headers too.
_STANDING_IN = {
    _include(r"(?:ATen|c10)/cuda/CUDA\w+\.h|ATen/cuda/Exceptions\.h"): "",
    r"(\.|->)\s*type\(\)\.is_cuda\(\)": r"\1is_cpu()",
    r"(\.|->)(\s*(?:is_)?)cuda(\s*\(\s*\))": r"\1\2cpu\3",
    r"\bkCUDA\b": "kCPU",
    r"\b(DeviceType|Backend|DispatchKey)::CUDA\b": r"\1::CPU",
    r'(\b(?:Device(?: \w+)?|device|to)\(\s*)"cuda(?::0)?"': r'\1"cpu"',
    r"\btorch::cuda::(?=synchronize|is_available|device_count)": "kiln::host::",
    # The forms without a type are inline, so kiln_stand_in.h cannot replace them.
    r"(?<!storage\(\))(\.|->)\s*((?:const_|mutable_)?data_ptr)\(\)": r"\1template \2<void>()",
}
# Each makes the precompiled header larger, and so every compile slower.
_PARTS_OF_TORCH = {
    "-DKILN_WHOLE_TORCH -DKILN_LIBRARIES": (
        r"\btorch::(?:autograd|nn|optim|fft|special|nested|data|jit|serialize|enumtype|manual_seed"
        r"|save|load|k(?:Mean|Sum|None|Nearest|Bilinear|Constant|Reflect|Replicate|Circular))\b"
        r"|\busing namespace torch;"
    ),
    "-DKILN_LIBRARIES": (
        r"\b(?:TORCH_LIBRARY|Dispatcher|torch::Library|RegisterOperators|CustomClassHolder)"
        r'|["<]torch/(?!types\.h|cuda\.h)'
    ),
}
_LOOP = re.compile(r"\bfor\s*\(|\bwhile\s*\((?!\s*(?:0|false)\s*\))")


@dataclass(frozen=True)
class Unit:
    """One file for the compiler, and the headers that it includes, by name."""

    text: str
    headers: Mapping[str, str]

    @property
    def _whole(self) -> str:
        return "\0".join([self.text, *(f"{n}\0{t}" for n, t in sorted(self.headers.items()))])

    @property
    def key(self) -> str:
        """Unless it can tell, a kernel that grows by a line leaves the host code as it was."""
        tells = re.search(r'__LINE__|(?i:(?<!static_)assert)|R"', self._whole)
        return key_of(
            self._whole
            if tells
            else re.sub(r"\n{3,}", "\n\n", re.sub(r"( \\\n)+", " \\\\\n", self._whole))
        )

    @property
    def parts_of_torch(self) -> list[str]:
        needed = (flags for flags, use in _PARTS_OF_TORCH.items() if re.search(use, self._whole))
        return next(needed, "").split()

    @property
    def has_loops(self) -> bool:
        return bool(_LOOP.search(self._whole))


def joined(cpp: Unit, cuda: Unit) -> Unit | None:
    """One compile for both, if `cpp` only declares and binds functions, as is usual."""
    declarations = re.sub(_include(r"[^\">]+"), "", cpp.text).partition('#line 1 "<functions>"')[0]
    if cpp.headers or re.search(r"[{=]|#(?!line)|\b(?:using|typedef|static)\b", declarations):
        return None
    return Unit(f"{cpp.text}\n{cuda.text}", cuda.headers)


def _unit(start: str, text: str, headers: Mapping[str, str], name: str, stand_in: bool) -> Unit:
    def adapted(text: str) -> str:
        for pattern, replacement in (_ALWAYS | (_STANDING_IN if stand_in else {})).items():
            text = re.sub(pattern, replacement, text)
        return text

    # Otherwise the name is left out, so that one library serves the source under any.
    if any(
        re.search(r"(?<!PYBIND11_MODULE\()TORCH_EXTENSION_NAME", one)
        for one in (text, *headers.values())
    ):
        start += f"#define TORCH_EXTENSION_NAME {name}\n"
    return Unit(start + adapted(text), {name: adapted(one) for name, one in headers.items()})


def cpp_unit(source: Source, name: str, stand_in: bool) -> Unit:
    return _unit("", f'#line 1 "{source.name}"\n{source.text}', source.headers, name, stand_in)


def cuda_unit(session: Session, source: Source, number: int, name: str, stand_in: bool) -> Unit:
    request = pb.CompileRequest(source=encode_source(source), host_code=True)
    files = dict(session.call("Compile", request, pb.CompileResponse).host_code)
    if not files:
        raise FailedPreconditionError("the server is too old to give a source's host code")
    start = f"#define KILN_UNIT {number}\nusing namespace kiln::host::nvcc;\n"
    return _unit(start, files.pop(source.name), files, name, stand_in)
