"""What calls return. Each class mirrors a message of the protocol, field for field."""

import functools
import types
import typing
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NewType, TypeVar

from kiln.v1 import kiln_pb2 as pb

CacheSource = NewType("CacheSource", str)
Severity = NewType("Severity", str)
DTypeName = NewType("DTypeName", str)
TrialStatus = NewType("TrialStatus", str)
Bound = NewType("Bound", str)
TypeKind = NewType("TypeKind", str)
# A value for each tuning parameter.
Config = dict[str, int | str]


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
class Diagnostic:
    """One message of the compiler. `severity` is "error", "warning" or "note"."""

    severity: Severity
    file: str
    line: int
    column: int
    message: str

    def __str__(self) -> str:
        place = [str(part) for part in (self.file, self.line, self.column) if part]
        return ": ".join(filter(None, [":".join(place), self.severity, self.message]))


@dataclass(frozen=True)
class DroppedCode:
    """A declaration or #include that only a host compiler could use, and that was left out."""

    file: str
    line: int
    last_line: int
    what: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.what}"


@dataclass(frozen=True)
class Comparison:
    """One output beside what was expected of it."""

    output: str
    elements: int
    differing: int
    rtol: float
    atol: float
    max_abs_error: float
    worst_index: tuple[int, ...]
    worst_actual: float
    worst_expected: float


@dataclass(frozen=True)
class Verdict:
    """Whether a call's outputs were as expected. It is true if they were, and prints as prose."""

    passed: bool
    comparisons: tuple[Comparison, ...]
    summary: str = field(repr=False)

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return self.summary


@dataclass(frozen=True)
class Winner:
    """The configuration that tuning chose for one call on one model of device.

    Attributes:
        owner: The caller whose calls use it, or "" if it is shared with everyone.
    """

    id: str
    program: str
    job: bool
    device: str
    emulated: bool
    call: str
    config: Config
    time_us: float
    default_us: float
    created: float
    owner: str = ""

    @property
    def speedup(self) -> float | None:
        """How many times as fast as the default it is, if the default has a time."""
        return self.default_us / self.time_us if self.default_us and self.time_us else None


@dataclass(frozen=True)
class ImportedWinners:
    """The winners that were added, and those that the server had already, or had newer."""

    imported: int
    skipped: int


@dataclass(frozen=True)
class Report:
    """How a call was carried out.

    Attributes:
        cache: "compiled", "memory", "disk" or "shared".
        winner: What tuning chose, if `config` came from that.
        winner_is_nearest: Whether it was tuned at other sizes. A job's has then been checked
            against the defaults at this size.
    """

    device: Device
    cache: CacheSource
    compile_ms: float
    kernel_us: float
    warnings: tuple[str, ...]
    config: Config
    request_id: str
    verdict: Verdict | None
    printed: str = field(repr=False)
    compile_log: str = field(repr=False)
    diagnostics: tuple[Diagnostic, ...] = field(repr=False)
    dropped: tuple[DroppedCode, ...] = field(repr=False)
    changed_inputs: tuple[str, ...] = field(repr=False)
    winner: Winner | None = field(repr=False)
    winner_is_nearest: bool = field(repr=False)

    @property
    def tuned(self) -> bool:
        """Whether `config` is a winner's."""
        return self.winner is not None


@dataclass(frozen=True)
class RunResult(Report):
    """A call's outputs by name, the main one first, with its report."""

    outputs: dict[str, Any]

    @property
    def output(self) -> Any:
        """The main output, which for a job is its first."""
        if not self.outputs:
            raise AttributeError("the job has no output; give a buffer output = true")
        return next(iter(self.outputs.values()))

    def __getitem__(self, name: str) -> Any:
        return self.outputs[name]


@dataclass(frozen=True)
class Throughput:
    """An op's rate beside the card's measured ceiling.

    Attributes:
        bound: "bandwidth", with rates in bytes per second, or "arithmetic", in FLOP per second.
    """

    bound: Bound
    rate: float
    ceiling: float
    share: float
    ceiling_method: str


@dataclass(frozen=True)
class LineProfile:
    """What one line of a kernel did in one run. An access or a branch is a whole warp's."""

    kernel: str
    place: str
    global_accesses: int
    sectors: int
    excess_sectors: int
    shared_accesses: int
    bank_conflicts: int
    branches: int
    divergent_branches: int


@dataclass(frozen=True)
class KernelProfile:
    """What a GPU counted during one launch. A use is a share of the unit's peak rate."""

    kernel: str
    time_us: float
    occupancy: float
    dram_bytes: float
    dram_use: float
    l2_bytes: float
    l2_use: float
    l1_use: float
    shared_passes: float
    bank_conflicts: float
    tensor_use: float
    sm_use: float
    stall: str
    stall_share: float


@dataclass(frozen=True)
class BenchResult(Report):
    """The device times of a call's kernels.

    Attributes:
        spread_us: Their interquartile range.
        noise_us: Half the width of the median's 95% confidence interval.
        throughput: None but for a built-in op on a GPU.
        profile: If one was asked for on the emulator, the most wasteful lines first.
        counters: If one was asked for on a GPU, each launch in order.
        diagnosis: A sentence on either, or on why the GPU gives no counters.
    """

    samples_us: tuple[float, ...] = field(repr=False)
    median_us: float
    min_us: float
    spread_us: float
    noise_us: float
    bytes_moved: int
    throughput: Throughput | None
    profile: tuple[LineProfile, ...] = field(repr=False)
    diagnosis: str
    counters: tuple[KernelProfile, ...] = field(repr=False)


@dataclass(frozen=True)
class TypeLayout:
    """How a value of some type lies in memory. `kind` is "" if Kiln cannot see into it."""

    kind: TypeKind
    type: str
    bytes: int
    dtype: DTypeName
    read_only: bool
    name: str
    offset: int
    parts: tuple["TypeLayout", ...]


_UNKNOWN_LAYOUT = TypeLayout(TypeKind(""), "", 0, DTypeName(""), False, "", 0, ())


@dataclass(frozen=True)
class KernelParameter:
    """One parameter of a kernel. `dtype` is that of the number or of what it points to, or ""."""

    name: str
    type: str
    pointer: bool
    read_only: bool
    dtype: DTypeName
    bytes: int
    layout: TypeLayout = field(default=_UNKNOWN_LAYOUT, repr=False, compare=False)
    written_at: tuple[int, ...] = field(default=(), repr=False, compare=False)

    def __str__(self) -> str:
        return f"{self.type} {self.name}".strip()


@dataclass(frozen=True)
class KernelResources:
    """What one kernel uses on the target."""

    name: str
    lowered_name: str
    registers: int
    shared_bytes: int
    stack_bytes: int
    spill_bytes: int
    parameters: tuple[KernelParameter, ...]


@dataclass(frozen=True)
class DeviceVariable:
    """A __constant__ or __device__ variable. `dtype` is that of its elements, or "" for structs."""

    name: str
    dtype: DTypeName
    bytes: int
    layout: TypeLayout = field(default=_UNKNOWN_LAYOUT, repr=False, compare=False)
    changes: bool = field(default=False, repr=False, compare=False)
    symbol: str = field(default="", repr=False, compare=False)


@dataclass(frozen=True)
class TemplateParameter:
    """`pointers` has the places of the kernel's parameters that point to this type."""

    name: str
    has_default: bool
    pointers: tuple[int, ...]


@dataclass(frozen=True)
class TemplateSignature:
    """A kernel template, whose kernel has `arity` parameters."""

    name: str
    parameters: tuple[TemplateParameter, ...]
    arity: int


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
    dropped: tuple[DroppedCode, ...]
    templates: tuple[str, ...]
    variables: tuple[DeviceVariable, ...]
    template_signatures: tuple[TemplateSignature, ...] = field(repr=False)


@dataclass(frozen=True)
class CompileResult:
    """One image for a source, or as many as a call uses. The rest is as in a call's `Report`."""

    arch: str
    images: tuple[Image, ...]
    diagnostics: tuple[Diagnostic, ...]
    config: Config
    winner: Winner | None = field(repr=False)
    winner_is_nearest: bool = field(repr=False)

    @property
    def tuned(self) -> bool:
        """Whether `config` is a winner's."""
        return self.winner is not None


@dataclass(frozen=True)
class DeviceStatus:
    """A device, the worker behind it, and those that run or await callers' own kernels."""

    device: Device
    ready: bool
    problem: str
    worker_pid: int
    worker_restarts: int
    used_bytes: int
    reserved_bytes: int
    job_workers: int
    spare_workers: int
    active_calls: int = 0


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
class SharedTier:
    """One server's use of the Redis or Valkey that it shares with its replicas."""

    reachable: bool
    hits: int
    writes: int
    failures: int
    rejected: int


@dataclass(frozen=True)
class CacheStats:
    """The state of the cache. Counts are since the server started. `shared` may be None."""

    memory: CacheTier
    disk: CacheTier
    modules: CacheTier
    directory: str
    compiles: int
    damaged: int
    write_failures: int
    shared: SharedTier | None = None


@dataclass(frozen=True)
class Removed:
    """What was removed from the disk cache."""

    removed_entries: int
    removed_bytes: int


_Result = TypeVar("_Result")
_ENUMS: dict[Any, Any] = {
    CacheSource: pb.CacheSource,
    Severity: pb.Diagnostic.Severity,
    DTypeName: pb.DType,
    TrialStatus: pb.Trial.Status,
    Bound: pb.Throughput.Bound,
    TypeKind: pb.TypeLayout.Kind,
}


def _converter(kind: Any) -> Callable[[Any], Any]:
    if kind in _ENUMS:
        names = {number: name.lower() if number else "" for name, number in _ENUMS[kind].items()}
        return lambda number: names.get(number, "unknown")
    if typing.get_origin(kind) in (types.UnionType, typing.Union):
        present = _converter(typing.get_args(kind)[0])
        return lambda message: present(message) if message.ByteSize() else None
    if kind is str:
        return lambda text: text if isinstance(text, str) else text.decode(errors="replace")
    if typing.get_origin(kind) is tuple:
        convert = _converter(typing.get_args(kind)[0])
        return lambda items: tuple(map(convert, items)) if items else ()
    if typing.get_origin(kind) is dict:
        # A map's own order changes from one message to the next.
        return lambda entries: dict(sorted(entries.items()))
    if hasattr(kind, "__dataclass_fields__"):
        return functools.partial(decode, kind)
    return typing.cast(Callable[[Any], Any], kind)


@functools.cache
def _converters(kind: Any, message: Any) -> list[tuple[str, Callable[[Any], Any]]]:
    """For the fields that a result shares with a type of message."""
    hints, known = typing.get_type_hints(kind), message.DESCRIPTOR.fields_by_name
    return [(name, _converter(hint)) for name, hint in hints.items() if name in known]


def decode(kind: type[_Result], *messages: Any, **fields: Any) -> _Result:
    """Builds a result, taking each field that is not given from the first message that has it."""
    for message in messages:
        types_of_both: Any = kind, type(message)
        for name, convert in _converters(*types_of_both):
            if name not in fields:
                fields[name] = convert(getattr(message, name))
                if name == "config" and message.config_texts:
                    fields[name] = convert({**message.config, **message.config_texts})
    return kind(**fields)
