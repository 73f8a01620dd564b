"""Sends a library's launches to the connection's device, with the host's memory standing in."""

import ctypes
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch

import kiln
from kiln._results import Image, KernelParameter, TypeLayout
from kiln._source import Source, compile_on
from kiln.torch._connections import get_connection
from kiln.torch._errors import as_runtime_error
from kiln.torch._host.kernels import Kernels
from kiln.v1 import kiln_pb2 as pb

# By compute capability: the KiB of shared memory that a block may ask for, and an SM's threads.
_MULTIPROCESSORS = {75: (64, 1024), 80: (163, 2048), 90: (227, 2048), 100: (227, 2048)}
_OTHERS = (99, 1536)
_ANY_OFFSET = 2**32 - 1


def _bytes_at(address: int, size: int) -> Any:
    return np.frombuffer(memoryview((ctypes.c_char * size).from_address(address)), np.uint8)


def _pointers_in(layout: TypeLayout, start: int = 0) -> Iterator[int]:
    """Their offsets, and those of any words that Kiln cannot see the type of."""
    if layout.kind == "pointer":
        yield start
    elif layout.kind == "struct":
        for part in layout.parts:
            yield from _pointers_in(part, start + part.offset)
    elif layout.kind == "array" and not layout.dtype:
        for offset in range(0, layout.bytes, layout.parts[0].bytes):
            yield from _pointers_in(layout.parts[0], start + offset)
    elif not layout.kind:
        yield from range(start, start + layout.bytes - 7, 8)


class _Launch:
    """A job's buffers: all of each allocation that an argument points into."""

    def __init__(self, memory_around: Callable[[int], tuple[int, int]], kernel: str) -> None:
        self._memory_around = memory_around
        self._kernel = kernel
        self._names: dict[tuple[int, int], str] = {}
        self.buffers: dict[str, pb.JobBuffer] = {}
        self.arrays: dict[str, Any] = {}

    def add(self, wanted: str, start: int, size: int, written: bool, variable: str = "") -> str:
        if (start, size) not in self._names:
            name = f"{re.sub(r'[^A-Za-z0-9]', '_', wanted)}_{len(self._names)}"
            self._names[start, size] = name
            self.arrays[name] = _bytes_at(start, size)
            self.buffers[name] = pb.JobBuffer(misalignment=start % 16, variable=variable)
        name = self._names[start, size]
        self.buffers[name].output |= written
        return name

    def argument(self, raw: bytes, parameter: KernelParameter) -> pb.JobArgument:
        argument = pb.JobArgument(raw=raw or bytes(parameter.bytes))
        for offset in [0] if parameter.pointer else _pointers_in(parameter.layout):
            address = int.from_bytes(argument.raw[offset : offset + 8], "little")
            start, size = self._memory_around(address) if address else (0, 0)
            if size:
                written = not {offset, _ANY_OFFSET}.isdisjoint(parameter.written_at)
                name = self.add(parameter.name or "argument", start, size, written)
                argument.pointers[offset].CopyFrom(
                    pb.JobPointer(name=name, offset=str(address - start))
                )
            elif address and parameter.pointer:
                raise kiln.InvalidArgumentError(
                    f"`{parameter}` of {self._kernel} points to neither a tensor that still exists "
                    "nor memory from cudaMalloc",
                    subject=parameter.name,
                )
        return (
            pb.JobArgument(null=True) if parameter.pointer and not argument.pointers else argument
        )


class KernelsStandingIn(Kernels):
    def __init__(self, sources: Sequence[Source], library: ctypes.PyDLL) -> None:
        super().__init__(sources)
        self._memory_around = library.kiln_memory_around
        self._memory_around.argtypes = [ctypes.c_size_t]
        self._memory_around.restype = ctypes.py_object
        self._first_values: list[bytes] = []

    def add_variable(self, unit: int, name: str, address: int, size: int) -> None:
        super().add_variable(unit, name, address, size)
        self._first_values.append(ctypes.string_at(address, size))

    def device_name(self, device: torch.device) -> str:
        return "cpu" if device.type == "cuda" else str(device)

    def _arch(self) -> str:
        return get_connection().device.arch

    def _compile(self, request: pb.CompileRequest) -> Image:
        return compile_on(get_connection()._session, request, None).images[0]

    def _image(self, unit: int) -> Image:
        image = super()._image(unit)
        get_connection()._session.count_as_shown(image.log)  # As in PyTorch, they need `verbose`.
        return image

    def launch(
        self, index: int, grid: Any, block: Any, shared: int, values: Sequence[bytes]
    ) -> None:
        try:
            self._launch(index, {"grid": grid, "block": block, "shared": shared}, values)
        except kiln.Error as error:
            # Stand-ins are in the host's memory, so none went with the workspace.
            error.args = (str(error).partition("; the workspace and its")[0],)
            raise as_runtime_error(error) from None

    def _launch(self, index: int, step: dict[str, Any], values: Sequence[bytes]) -> None:
        (unit, name, _), kernel = self._stubs[index], self._kernel(index)
        launch = _Launch(self._memory_around, name)
        arguments = [launch.argument(*pair) for pair in zip(values, kernel.parameters, strict=True)]
        # A variable's shadow holds its value between launches.
        for shadow, first in zip(self._shadows, self._first_values, strict=True):
            variable = self._variable(shadow) if shadow.unit == unit else None
            if variable and (
                variable.changes or ctypes.string_at(shadow.address, shadow.bytes) != first
            ):
                launch.add(
                    shadow.name, shadow.address, shadow.bytes, variable.changes, variable.name
                )
        source = self._sources[unit]
        step |= {"launch": kernel.lowered_name, "args": arguments}
        job = kiln.Job(source, buffers=launch.buffers, step=step)
        job._message.source.kernels.extend(source.kernels)
        outputs = {name: launch.arrays[name] for name, one in launch.buffers.items() if one.output}
        report = get_connection().run(job, **launch.arrays, out=outputs)
        if report.changed_inputs:
            raise kiln.Error(
                f"{name} wrote to {report.changed_inputs[0]}, which Kiln had not foreseen"
            )

    def properties(self) -> tuple[Any, ...]:
        device = get_connection().device
        capability = int(re.sub(r"\D", "", device.arch))
        kibibytes, threads = _MULTIPROCESSORS.get(capability, _OTHERS)
        shared = kibibytes << 10, (kibibytes + (capability >= 80)) << 10
        return (
            device.name,
            *divmod(capability, 10),
            device.sm_count,
            device.memory_bytes,
            *shared,
            threads,
        )

    def attributes(self, index: int) -> tuple[int, ...]:
        kernel = self._kernel(index)
        threads = min(1024, self._warps_in_registers(index) // 4 * 128)
        room = self.properties()[5] - kernel.shared_bytes
        return threads, kernel.shared_bytes, kernel.registers, kernel.stack_bytes, room

    def set_attribute(self, _index: int, _attribute: int, _value: int) -> int:
        """The server gives a launch all the shared memory that it asks for."""
        return 0

    def _warps_in_registers(self, index: int) -> int:
        """Each quarter of an SM has 16384, and a thread's are counted in eights."""
        return 4 * (512 // max(8, -(-self._kernel(index).registers // 8) * 8))

    def occupancy(self, index: int, threads: int, shared: int) -> int:
        *_, room, most_threads = self.properties()
        warps = min(most_threads // 32, self._warps_in_registers(index))
        by_memory = room // (self._kernel(index).shared_bytes + shared + 1024)
        return int(min(32 if most_threads == 2048 else 16, warps // -(-threads // 32), by_memory))
