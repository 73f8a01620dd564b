"""Loads a library's kernels into the caller's own CUDA context."""

import ctypes
import os
from collections.abc import Callable, Sequence
from contextvars import copy_context
from pathlib import Path
from typing import Any, NoReturn

import torch

from kiln._connection import Connection, first_compile
from kiln._installation import server_program
from kiln._link.failures import compile_error
from kiln._results import Image, decode
from kiln._source import Source, encode_source
from kiln.torch._connections import get_connection, using
from kiln.torch._driver import driver, failure, result
from kiln.torch._host.cache import Cache, key_of
from kiln.torch._host.kernels import Kernels
from kiln.torch._host.toolchain import stamps_of
from kiln.v1 import kiln_pb2 as pb

# Of CUfunction_attribute: the most threads, static shared bytes, registers, local bytes, and the
# most dynamic shared bytes.
_ATTRIBUTES = (0, 1, 4, 3, 8)
# Of CUdevice_attribute.
_CAPABILITY = (75, 76)


def _connect_for(request: pb.CompileRequest) -> Connection:
    first_compile.set(request)
    return get_connection("cuda")


class KernelsOnGpu(Kernels):
    def __init__(self, sources: Sequence[Source], cache: Cache) -> None:
        super().__init__(sources)
        self._cache = cache
        self._modules: dict[tuple[int, int], ctypes.c_void_p] = {}
        self._unused: dict[tuple[int, int], torch.Tensor] = {}

    def _arch(self) -> str:
        """Like PyTorch's load_inline, it leaves CUDA to be started by the first tensor."""
        device = torch.cuda.current_device() if torch.cuda.is_initialized() else 0  # type: ignore[no-untyped-call]
        driver().cuInit(0)
        major, minor = (
            result(ctypes.c_int, "cuDeviceGetAttribute", one, device).value for one in _CAPABILITY
        )
        return f"sm_{major}{minor}"

    def _compile(self, request: pb.CompileRequest) -> Image:
        """The answer is kept, as a server takes longer to start than all the rest."""

        def make(folder: Path) -> None:
            response = get_connection("cuda")._session.call("Compile", request, pb.CompileResponse)
            if not response.ok:
                raise compile_error(response.error_log, response.diagnostics)
            (folder / "response").write_bytes(response.SerializeToString())

        request.want_cubin = True
        server = os.environ.get("KILN_SERVER") or stamps_of([server_program() or ""])
        key = key_of(
            server, os.environ.get("KILN_NVRTC"), request.SerializeToString(deterministic=True)
        )
        response = (self._cache.get(key, make) / "response").read_bytes()
        return decode(Image, pb.CompileResponse.FromString(response).images[0])

    def ahead(self) -> Callable[[], None]:
        """What another thread can call to have the cubins ready for this one's device."""
        arch = self._arch()
        requests = [
            pb.CompileRequest(source=encode_source(one), arch=arch) for one in self._sources
        ]
        connection = copy_context().run(_connect_for, requests[0]) if requests else None

        def compile_all() -> None:
            with using(connection):
                for request in requests:
                    self._compile(request)

        return compile_all

    def _module(self, unit: int) -> ctypes.c_void_p:
        place = unit, torch.cuda.current_device()
        with self._lock:
            if place not in self._modules:
                context = result(ctypes.c_void_p, "cuDevicePrimaryCtxRetain", place[1])
                driver().cuCtxSetCurrent(context)  # A new thread has none.
                cubin = self._image(unit).cubin
                self._modules[place] = result(ctypes.c_void_p, "cuModuleLoadData", cubin)
            return self._modules[place]

    def _function(self, index: int) -> Any:
        module, symbol = self._module(self._stubs[index].unit), self._kernel(index).lowered_name
        return result(ctypes.c_void_p, "cuModuleGetFunction", module, symbol.encode())

    def function(self, index: int) -> int:
        return int(self._function(index).value)

    def variable(self, index: int) -> int:
        shadow = self._shadows[index]
        if variable := self._variable(shadow):
            arguments = None, self._module(shadow.unit), variable.symbol.encode()
            return int(result(ctypes.c_uint64, "cuModuleGetGlobal_v2", *arguments).value)
        place = index, torch.cuda.current_device()
        if place not in self._unused:
            self._unused[place] = torch.zeros(shadow.bytes, dtype=torch.uint8, device="cuda")
        return self._unused[place].data_ptr()

    def attributes(self, index: int) -> tuple[int, ...]:
        function = self._function(index)
        return tuple(
            result(ctypes.c_int, "cuFuncGetAttribute", one, function).value for one in _ATTRIBUTES
        )

    def set_attribute(self, index: int, attribute: int, value: int) -> int:
        return int(driver().cuFuncSetAttribute(self._function(index), attribute, value))

    def occupancy(self, index: int, threads: int, shared: int) -> int:
        arguments = self._function(index), threads, ctypes.c_size_t(shared)
        return int(
            result(ctypes.c_int, "cuOccupancyMaxActiveBlocksPerMultiprocessor", *arguments).value
        )

    def refuse_launch(
        self, index: int, status: int, grid: Any, block: Any, shared: int
    ) -> NoReturn:
        raise failure(f"{self._stubs[index].name}<<<{grid}, {block}, {shared}>>>", status)
