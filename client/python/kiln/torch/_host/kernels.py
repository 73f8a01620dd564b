"""The kernels and variables that a library of host code names, and their compiled images."""

import abc
import ctypes
import dataclasses
import re
import threading
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

import torch

from kiln._errors import InvalidArgumentError
from kiln._results import DeviceVariable, Image, KernelResources
from kiln._source import Source, encode_source
from kiln.v1 import kiln_pb2 as pb

_TAG = "KilnTag"


class Stub(NamedTuple):
    """A kernel as the host compiler knows it. `unit` counts the CUDA sources."""

    unit: int
    name: str
    symbol: str


class Shadow(NamedTuple):
    """A device variable's twin in the host's memory."""

    unit: int
    name: str
    address: int
    bytes: int


class Watcher(Protocol):
    def before(self, kernel: str, stream: int) -> bool:
        """False holds the launch back."""

    def after(self, kernel: str, stream: int) -> None: ...


def watch_launches(watcher: Watcher | None) -> None:
    """Those of every library in this process."""
    Kernels.watcher = watcher or Kernels.watcher
    Kernels.is_watched.value = watcher is not None


def _plain(name: str) -> str:
    return name.replace("(anonymous namespace)::", "")


def _without_parameters(signature: str) -> str:
    depth = 0
    for place in range(len(signature) - 1, 0, -1):
        depth += {")": 1, "(": -1}.get(signature[place], 0)
        if depth == 0:
            return signature[:place] if signature.endswith(")") else signature
    return signature


class Kernels(abc.ABC):
    """The runtime calls the public methods, of this class and its two subclasses, by name."""

    watcher: ClassVar[Any] = None
    is_watched = ctypes.c_bool()

    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources = list(sources)
        self._stubs: list[Stub] = []
        self._shadows: list[Shadow] = []
        self._images: dict[tuple[int, str], Image] = {}
        self._lock = threading.RLock()

    def add_kernel(self, unit: int, mangled: str, demangled: str) -> None:
        signature = _plain(demangled).removesuffix(f"::{_TAG}").removeprefix("void ")
        name = _without_parameters(signature)
        if "{lambda" in name or "$_" in name or "'lambda" in name:
            raise InvalidArgumentError(
                f"{name.partition('<')[0]} is launched with a lambda of host code, which Kiln "
                "cannot compile for the device; make it a struct with a __device__ operator()"
            )
        self._stubs.append(Stub(unit, name, "_" + mangled.removesuffix(f"E{len(_TAG)}{_TAG}")))
        if "<" in name:
            source = self._sources[unit]
            instances = sorted({*source.kernels, name})
            self._sources[unit] = dataclasses.replace(source, kernels=instances)

    def add_variable(self, unit: int, name: str, address: int, size: int) -> None:
        self._shadows.append(Shadow(unit, name, address, size))

    def watched_flag(self) -> int:
        return ctypes.addressof(self.is_watched)

    def before_launch(self, index: int, stream: int) -> bool:
        return bool(self.watcher.before(self._stubs[index].name, stream))

    def after_launch(self, index: int, stream: int) -> None:
        self.watcher.after(self._stubs[index].name, stream)

    def tensor_of(self, dtype: torch.dtype) -> torch.Tensor:
        return torch.empty(0, dtype=dtype, device="cpu")

    def device_name(self, device: torch.device) -> str:
        return str(device)

    @abc.abstractmethod
    def _arch(self) -> str: ...

    @abc.abstractmethod
    def _compile(self, request: pb.CompileRequest) -> Image: ...

    def _image(self, unit: int) -> Image:
        place = unit, self._arch()
        if place not in self._images:
            source = encode_source(self._sources[unit])
            self._images[place] = self._compile(pb.CompileRequest(source=source, arch=place[1]))
        return self._images[place]

    def compile_all(self) -> str:
        """Gives the compiler's warnings."""
        return "".join(self._image(unit).log for unit in range(len(self._sources)))

    def _kernel(self, index: int) -> KernelResources:
        stub = self._stubs[index]
        found = [one for one in self._image(stub.unit).kernels if _plain(one.name) == stub.name]
        if len(found) > 1:
            # The two compilers spell a namespace without a name differently, and `static`.
            own = stub.name.rpartition("::")[2]
            parameters = stub.symbol.rpartition(f"{len(own)}{own}")[2]
            found = [
                one
                for one in found
                if re.search(rf"{re.escape(own + parameters)}$", one.lowered_name)
            ]
        if len(found) != 1:
            raise InvalidArgumentError(
                f"the device code has no kernel that is the host's {stub.name}"
            )
        return found[0]

    def _variable(self, shadow: Shadow) -> DeviceVariable | None:
        """None if the compiler found no use for it."""
        variables = self._image(shadow.unit).variables
        return next((one for one in variables if _plain(one.name) == shadow.name), None)
