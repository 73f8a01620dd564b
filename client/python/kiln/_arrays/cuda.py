"""Arrays in this process's GPU memory, reached through the CUDA driver whatever their library."""

import contextlib
import ctypes
import functools
import weakref
from collections.abc import Iterator
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

import numpy as np

from kiln._arrays.array import Array, Library, Piece
from kiln._errors import Error, OutOfMemoryError
from kiln._spec import Layout

_CUDA_ERROR_OUT_OF_MEMORY = 2
_IPC_HANDLE_BYTES = 64


class Gpu:
    """One GPU's primary context, which PyTorch, CuPy and JAX all use."""

    def __init__(self, ordinal: int) -> None:
        self.ordinal = ordinal
        self._driver = ctypes.CDLL("libcuda.so.1")
        device, uuid, self._context = c_int(), ctypes.create_string_buffer(16), c_void_p()
        self._call("cuInit", 0)
        self._call("cuDeviceGet", byref(device), ordinal)
        self._call("cuDeviceGetUuid_v2", uuid, device)
        self._call("cuDevicePrimaryCtxRetain", byref(self._context), device)
        self.uuid = uuid.raw.hex()

    def _call(self, function: str, *arguments: Any) -> None:
        if status := getattr(self._driver, function)(*arguments):
            text = c_char_p()
            self._driver.cuGetErrorString(status, byref(text))
            kind = OutOfMemoryError if status == _CUDA_ERROR_OUT_OF_MEMORY else Error
            raise kind(f"{function} failed: {(text.value or b'unknown error').decode()}")

    @contextlib.contextmanager
    def _current(self) -> Iterator[None]:
        self._call("cuCtxPushCurrent_v2", self._context)
        try:
            yield
        finally:
            self._call("cuCtxPopCurrent_v2", byref(c_void_p()))

    def export(self, pointer: int) -> tuple[bytes, int]:
        """The IPC handle of the allocation that holds `pointer`, and the offset in it."""
        base, handle = c_uint64(), ctypes.create_string_buffer(_IPC_HANDLE_BYTES)
        with self._current():
            self._call("cuMemGetAddressRange_v2", byref(base), byref(c_size_t()), c_uint64(pointer))
            self._call("cuIpcGetMemHandle", handle, base)
        return handle.raw, pointer - base.value

    def copy(self, target: int, source: int, nbytes: int) -> None:
        with self._current():
            self._call("cuMemcpy", c_uint64(target), c_uint64(source), c_size_t(nbytes))
            # A copy from pageable memory may return before it reaches the device.
            self._call("cuStreamSynchronize", None)

    def synchronise(self) -> None:
        with self._current():
            self._call("cuCtxSynchronize")

    def allocate(self, nbytes: int, owner: object) -> int:
        """Memory that lasts as long as `owner`."""
        pointer = c_uint64()
        with self._current():
            self._call("cuMemAlloc_v2", byref(pointer), c_size_t(max(nbytes, 1)))
        weakref.finalize(owner, self._free, pointer).atexit = False
        return pointer.value

    def _free(self, pointer: c_uint64) -> None:
        with contextlib.suppress(Error), self._current():
            self._call("cuMemFree_v2", pointer)


@functools.cache
def gpu_at(ordinal: int) -> Gpu:
    return Gpu(ordinal)


class _CudaPiece(Piece):
    def __init__(self, array: "CudaArray", offset: int, nbytes: int) -> None:
        self.offset = offset
        self.nbytes = nbytes
        self._array = array

    def _host(self, buffer: Any, at: int) -> int:
        return int(np.frombuffer(buffer, np.uint8, self.nbytes, at).ctypes.data)

    def read(self) -> memoryview:
        buffer = np.empty(self.nbytes, np.uint8)
        self.read_into(buffer, 0)
        return buffer.data

    def read_into(self, buffer: Any, at: int) -> None:
        self._array.gpu.copy(self._host(buffer, at), self._array.pointer + self.offset, self.nbytes)

    def write_from(self, buffer: Any, at: int) -> None:
        self._array.gpu.copy(self._array.pointer + self.offset, self._host(buffer, at), self.nbytes)


class CudaArray(Array):
    """Always contiguous. Its library must be synchronised before its bytes are touched."""

    def __init__(self, pointer: int, gpu: Gpu, layout: Layout, library: Library, owner: Any):
        super().__init__(layout, library, owner)
        self.pointer = pointer
        self.gpu = gpu

    def whole(self) -> Piece:
        return _CudaPiece(self, 0, self.nbytes)

    def pieces(self, most_bytes: int) -> Iterator[Piece]:
        for offset in range(0, self.nbytes, most_bytes):
            yield _CudaPiece(self, offset, min(most_bytes, self.nbytes - offset))

    def address(self) -> int:
        return self.pointer
