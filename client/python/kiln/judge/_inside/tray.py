"""Memory that the referee and a solution's process both map: the host's, or the GPU's."""

import ctypes
import mmap
import os
import struct
from collections.abc import Iterable
from ctypes import c_int, c_size_t, c_uint64, c_void_p
from dataclasses import dataclass

import torch
from torch import Tensor

from kiln._link.shared_memory import Block
from kiln.torch._driver import call, result

# As PyTorch's allocator has it.
ALIGNMENT = 512
_GRANULE = 2 << 20
_POSIX_DESCRIPTOR = 1
# A CUmemAllocationProp and a CUmemAccessDesc: pinned, on GPU 0, to be read and written.
_PROPERTIES = struct.pack("4i16x", 1, _POSIX_DESCRIPTOR, 1, 0)
_ACCESS = struct.pack("3i", 1, 0, 3)


@dataclass(frozen=True)
class Slot:
    """Where a dense tensor lies."""

    offset: int
    dtype: torch.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def bytes(self) -> int:
        return torch.Size(self.shape).numel() * self.dtype.itemsize


def lay_out(tensors: Iterable[Tensor], start: int = 0) -> tuple[list[Slot], int]:
    """Also gives where the last ends. The order of each one's axes in memory is kept."""
    slots = []
    for tensor in tensors:
        dense = tensor if tensor.is_contiguous() else torch.empty_like(tensor)
        slots.append(Slot(start, tensor.dtype, tuple(tensor.shape), dense.stride()))
        start += (slots[-1].bytes // ALIGNMENT + 2) * ALIGNMENT
    return slots, start


class Tray:
    """Without a descriptor, it is new, and has one for the other process."""

    def __init__(self, device: str, size: int, descriptor: int | None = None) -> None:
        self.size = -(-max(size, 1) // _GRANULE) * _GRANULE
        self._device = torch.device("cuda:0" if device == "cuda" else device)
        if descriptor is not None:
            self.descriptor = descriptor
        self.address = (self._on_gpu if device == "cuda" else self._on_host)(descriptor is None)

    def _on_host(self, is_new: bool) -> int:
        if is_new:
            self.descriptor = os.dup((block := Block.allocate(self.size)).descriptor)
        self._mapped = block if is_new else mmap.mmap(self.descriptor, self.size)
        return int(torch.frombuffer(self._mapped, dtype=torch.uint8).data_ptr())

    def _on_gpu(self, is_new: bool) -> int:
        size, none = c_size_t(self.size), c_uint64()
        if is_new:
            memory = result(c_uint64, "cuMemCreate", size, _PROPERTIES, none)
            export = "cuMemExportToShareableHandle", memory, _POSIX_DESCRIPTOR, none
            self.descriptor = result(c_int, *export).value
        else:
            given = c_void_p(self.descriptor), _POSIX_DESCRIPTOR
            memory = result(c_uint64, "cuMemImportFromShareableHandle", *given)
        address = result(c_uint64, "cuMemAddressReserve", size, none, none, none)
        call("cuMemMap", address, size, none, memory, none)
        call("cuMemRelease", memory)
        call("cuMemSetAccess", address, size, _ACCESS, c_size_t(1))
        return int(address.value)

    def tensor(self, slot: Slot) -> Tensor:
        """It has a storage of its own, as one from PyTorch's allocator would."""
        place = self.address + slot.offset, self._device, slot.bytes
        storage = torch._C._construct_storage_from_data_pointer(*place)
        empty = torch.empty(0, dtype=slot.dtype, device=self._device)
        return empty.set_(storage, 0, slot.shape, slot.strides)

    def close(self) -> None:
        """Nothing may use its tensors again."""
        os.close(self.descriptor)
        if self._device.type == "cuda":
            torch.cuda.synchronize()
            for function in ("cuMemUnmap", "cuMemAddressFree"):
                call(function, ctypes.c_uint64(self.address), c_size_t(self.size))


def flat(tensor: Tensor) -> Tensor:
    """The elements of a dense tensor, in the order of memory."""
    return tensor.as_strided((tensor.numel(),), (1,))
