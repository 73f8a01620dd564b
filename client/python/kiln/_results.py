"""What calls return. Each class mirrors a message of the protocol, field for field."""

import functools
import typing
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NewType, TypeVar

from kiln.v1 import kiln_pb2 as pb

CacheSource = NewType("CacheSource", str)


@dataclass(frozen=True)
class Device:
    """Something that runs kernels. Its id is "cuda:N", or "cpu" for the emulator."""

    id: str
    name: str
    emulated: bool
    arch: str
    sm_count: int
    memory_bytes: int
    uuid: str


@dataclass(frozen=True)
class Report:
    """How a call was carried out. `cache` is "compiled", "memory", "disk" or "shared"."""

    device: Device
    cache: CacheSource
    compile_ms: float
    kernel_us: float
    warnings: tuple[str, ...]
    config: dict[str, int]
    request_id: str


@dataclass(frozen=True)
class RunResult(Report):
    """A call's outputs by name, the main one first, with its report."""

    outputs: dict[str, Any]

    @property
    def output(self) -> Any:
        """The main output."""
        return next(iter(self.outputs.values()))

    def __getitem__(self, name: str) -> Any:
        return self.outputs[name]


@dataclass(frozen=True)
class BenchResult(Report):
    """The device times of a call's kernels. `spread_us` is their interquartile range."""

    samples_us: tuple[float, ...] = field(repr=False)
    median_us: float
    min_us: float
    spread_us: float
    bytes_moved: int


@dataclass(frozen=True)
class KernelResources:
    """What one kernel uses on the target."""

    name: str
    lowered_name: str
    registers: int
    shared_bytes: int
    stack_bytes: int
    spill_bytes: int


@dataclass(frozen=True)
class Image:
    """One compiled source. `source` is the text that NVRTC was given, and `log` its warnings."""

    name: str
    key: str
    cache: CacheSource
    compile_ms: float
    log: str
    kernels: tuple[KernelResources, ...]
    source: str = field(repr=False)
    ptx: str = field(repr=False)
    cubin: bytes = field(repr=False)


@dataclass(frozen=True)
class CompileResult:
    """One image for a source, or as many as a call uses."""

    arch: str
    images: tuple[Image, ...]


@dataclass(frozen=True)
class DeviceStatus:
    """A device and the worker process behind it."""

    device: Device
    ready: bool
    problem: str
    worker_pid: int
    worker_restarts: int
    used_bytes: int
    reserved_bytes: int


@dataclass(frozen=True)
class ServerInfo:
    """Facts about the server. Its default device comes first."""

    version: str
    devices: tuple[DeviceStatus, ...]
    nvrtc_version: str
    nvrtc_build: str
    compilers_confined: bool
    max_message_bytes: int
    max_rank: int
    uptime_seconds: float
    notes: tuple[str, ...]
    workspaces: int


@dataclass(frozen=True)
class CacheTier:
    """One tier of the cache of compiled images."""

    entries: int
    bytes: int
    limit_bytes: int
    hits: int
    evictions: int


@dataclass(frozen=True)
class CacheStats:
    """The state of the cache. Counts are since the server started."""

    memory: CacheTier
    disk: CacheTier
    modules: CacheTier
    directory: str
    compiles: int
    damaged: int
    write_failures: int


@dataclass(frozen=True)
class Removed:
    """What was removed from the disk cache."""

    removed_entries: int
    removed_bytes: int


_Result = TypeVar("_Result")
_CACHE_SOURCES = {number: name.lower() for name, number in pb.CacheSource.items()}


def _converter(kind: Any) -> Callable[[Any], Any]:
    if kind is CacheSource:
        return lambda number: _CACHE_SOURCES.get(number, "unknown")
    if kind is str:
        return lambda text: text if isinstance(text, str) else text.decode(errors="replace")
    if typing.get_origin(kind) is tuple:
        convert = _converter(typing.get_args(kind)[0])
        return lambda items: tuple(map(convert, items))
    if hasattr(kind, "__dataclass_fields__"):
        return functools.partial(decode, kind)
    return typing.cast(Callable[[Any], Any], typing.get_origin(kind) or kind)


@functools.cache
def _converters(kind: Any) -> dict[str, Callable[[Any], Any]]:
    return {name: _converter(hint) for name, hint in typing.get_type_hints(kind).items()}


def decode(kind: type[_Result], *messages: Any, **fields: Any) -> _Result:
    """Builds a result, taking each field that is not given from the first message that has it."""
    for name, convert in _converters(typing.cast(Any, kind)).items():
        for message in messages:
            if name not in fields and hasattr(message, name):
                fields[name] = convert(getattr(message, name))
    return kind(**fields)
