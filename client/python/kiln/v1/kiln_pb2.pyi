# @generated from kiln.proto by scripts/generate-python-proto. Do not edit.
# ruff: noqa
# fmt: off
# mypy: ignore-errors
from google.protobuf import any_pb2 as _any_pb2
from google.protobuf import struct_pb2 as _struct_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

BFLOAT16: DType
BOOL: DType
CACHE_SOURCE_UNSPECIFIED: CacheSource
COMPILED: CacheSource
DATA: OutputForm
DESCRIPTOR: _descriptor.FileDescriptor
DISK: CacheSource
DTYPE_UNSPECIFIED: DType
FLOAT16: DType
FLOAT32: DType
FLOAT64: DType
INT16: DType
INT32: DType
INT64: DType
INT8: DType
MEMORY: CacheSource
OUTPUT_FORM_UNSPECIFIED: OutputForm
RESIDENT: OutputForm
SHARED: CacheSource
UINT16: DType
UINT32: DType
UINT64: DType
UINT8: DType
VALUES: OutputForm

class AttributeDescription(_message.Message):
    __slots__ = ["choices", "default_value", "description", "name", "required", "type"]
    class Type(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    BOOL: AttributeDescription.Type
    CHOICE: AttributeDescription.Type
    CHOICES_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_VALUE_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    FLOAT: AttributeDescription.Type
    FLOAT_LIST: AttributeDescription.Type
    INT: AttributeDescription.Type
    INT_LIST: AttributeDescription.Type
    NAME_FIELD_NUMBER: _ClassVar[int]
    REQUIRED_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    TYPE_UNSPECIFIED: AttributeDescription.Type
    choices: _containers.RepeatedScalarFieldContainer[str]
    default_value: _struct_pb2.Value
    description: str
    name: str
    required: bool
    type: AttributeDescription.Type
    def __init__(self, name: _Optional[str] = ..., description: _Optional[str] = ..., type: _Optional[_Union[AttributeDescription.Type, str]] = ..., default_value: _Optional[_Union[_struct_pb2.Value, _Mapping]] = ..., choices: _Optional[_Iterable[str]] = ..., required: bool = ...) -> None: ...

class BenchRequest(_message.Message):
    __slots__ = ["call", "samples", "warm_l2"]
    CALL_FIELD_NUMBER: _ClassVar[int]
    SAMPLES_FIELD_NUMBER: _ClassVar[int]
    WARM_L2_FIELD_NUMBER: _ClassVar[int]
    call: RunRequest
    samples: int
    warm_l2: bool
    def __init__(self, call: _Optional[_Union[RunRequest, _Mapping]] = ..., samples: _Optional[int] = ..., warm_l2: bool = ...) -> None: ...

class BenchResponse(_message.Message):
    __slots__ = ["bytes_moved", "median_us", "min_us", "report", "samples_us", "spread_us"]
    BYTES_MOVED_FIELD_NUMBER: _ClassVar[int]
    MEDIAN_US_FIELD_NUMBER: _ClassVar[int]
    MIN_US_FIELD_NUMBER: _ClassVar[int]
    REPORT_FIELD_NUMBER: _ClassVar[int]
    SAMPLES_US_FIELD_NUMBER: _ClassVar[int]
    SPREAD_US_FIELD_NUMBER: _ClassVar[int]
    bytes_moved: int
    median_us: float
    min_us: float
    report: RunReport
    samples_us: _containers.RepeatedScalarFieldContainer[float]
    spread_us: float
    def __init__(self, report: _Optional[_Union[RunReport, _Mapping]] = ..., samples_us: _Optional[_Iterable[float]] = ..., median_us: _Optional[float] = ..., min_us: _Optional[float] = ..., spread_us: _Optional[float] = ..., bytes_moved: _Optional[int] = ...) -> None: ...

class CacheTierStats(_message.Message):
    __slots__ = ["bytes", "entries", "evictions", "hits", "limit_bytes"]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    EVICTIONS_FIELD_NUMBER: _ClassVar[int]
    HITS_FIELD_NUMBER: _ClassVar[int]
    LIMIT_BYTES_FIELD_NUMBER: _ClassVar[int]
    bytes: int
    entries: int
    evictions: int
    hits: int
    limit_bytes: int
    def __init__(self, entries: _Optional[int] = ..., bytes: _Optional[int] = ..., limit_bytes: _Optional[int] = ..., hits: _Optional[int] = ..., evictions: _Optional[int] = ...) -> None: ...

class CancelRequest(_message.Message):
    __slots__ = ["request_id"]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    request_id: int
    def __init__(self, request_id: _Optional[int] = ...) -> None: ...

class ClearCacheRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class ClearCacheResponse(_message.Message):
    __slots__ = ["removed_bytes", "removed_entries"]
    REMOVED_BYTES_FIELD_NUMBER: _ClassVar[int]
    REMOVED_ENTRIES_FIELD_NUMBER: _ClassVar[int]
    removed_bytes: int
    removed_entries: int
    def __init__(self, removed_entries: _Optional[int] = ..., removed_bytes: _Optional[int] = ...) -> None: ...

class CloseWorkspace(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class CompileRequest(_message.Message):
    __slots__ = ["arch", "call", "source", "want_cubin", "want_ptx", "want_source"]
    ARCH_FIELD_NUMBER: _ClassVar[int]
    CALL_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    WANT_CUBIN_FIELD_NUMBER: _ClassVar[int]
    WANT_PTX_FIELD_NUMBER: _ClassVar[int]
    WANT_SOURCE_FIELD_NUMBER: _ClassVar[int]
    arch: str
    call: RunRequest
    source: Source
    want_cubin: bool
    want_ptx: bool
    want_source: bool
    def __init__(self, source: _Optional[_Union[Source, _Mapping]] = ..., call: _Optional[_Union[RunRequest, _Mapping]] = ..., arch: _Optional[str] = ..., want_source: bool = ..., want_ptx: bool = ..., want_cubin: bool = ...) -> None: ...

class CompileResponse(_message.Message):
    __slots__ = ["arch", "error_log", "images", "ok"]
    ARCH_FIELD_NUMBER: _ClassVar[int]
    ERROR_LOG_FIELD_NUMBER: _ClassVar[int]
    IMAGES_FIELD_NUMBER: _ClassVar[int]
    OK_FIELD_NUMBER: _ClassVar[int]
    arch: str
    error_log: str
    images: _containers.RepeatedCompositeFieldContainer[CompiledImage]
    ok: bool
    def __init__(self, ok: bool = ..., error_log: _Optional[str] = ..., arch: _Optional[str] = ..., images: _Optional[_Iterable[_Union[CompiledImage, _Mapping]]] = ...) -> None: ...

class CompiledImage(_message.Message):
    __slots__ = ["cache", "compile_ms", "cubin", "kernels", "key", "log", "name", "ptx", "source"]
    CACHE_FIELD_NUMBER: _ClassVar[int]
    COMPILE_MS_FIELD_NUMBER: _ClassVar[int]
    CUBIN_FIELD_NUMBER: _ClassVar[int]
    KERNELS_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    LOG_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PTX_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    cache: CacheSource
    compile_ms: float
    cubin: bytes
    kernels: _containers.RepeatedCompositeFieldContainer[KernelResources]
    key: str
    log: str
    name: str
    ptx: bytes
    source: bytes
    def __init__(self, name: _Optional[str] = ..., key: _Optional[str] = ..., cache: _Optional[_Union[CacheSource, str]] = ..., compile_ms: _Optional[float] = ..., log: _Optional[str] = ..., kernels: _Optional[_Iterable[_Union[KernelResources, _Mapping]]] = ..., source: _Optional[bytes] = ..., ptx: _Optional[bytes] = ..., cubin: _Optional[bytes] = ...) -> None: ...

class CopyBytes(_message.Message):
    __slots__ = ["bytes", "source", "target"]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    bytes: int
    source: Place
    target: Place
    def __init__(self, target: _Optional[_Union[Place, _Mapping]] = ..., source: _Optional[_Union[Place, _Mapping]] = ..., bytes: _Optional[int] = ...) -> None: ...

class CudaIpc(_message.Message):
    __slots__ = ["device_uuid", "handle", "offset"]
    DEVICE_UUID_FIELD_NUMBER: _ClassVar[int]
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    device_uuid: str
    handle: bytes
    offset: int
    def __init__(self, handle: _Optional[bytes] = ..., offset: _Optional[int] = ..., device_uuid: _Optional[str] = ...) -> None: ...

class DescribeOpRequest(_message.Message):
    __slots__ = ["name"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class DescribeOpResponse(_message.Message):
    __slots__ = ["op"]
    OP_FIELD_NUMBER: _ClassVar[int]
    op: OpDescription
    def __init__(self, op: _Optional[_Union[OpDescription, _Mapping]] = ...) -> None: ...

class Device(_message.Message):
    __slots__ = ["arch", "emulated", "id", "memory_bytes", "name", "sm_count", "uuid"]
    ARCH_FIELD_NUMBER: _ClassVar[int]
    EMULATED_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    MEMORY_BYTES_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    SM_COUNT_FIELD_NUMBER: _ClassVar[int]
    UUID_FIELD_NUMBER: _ClassVar[int]
    arch: str
    emulated: bool
    id: str
    memory_bytes: int
    name: str
    sm_count: int
    uuid: str
    def __init__(self, id: _Optional[str] = ..., name: _Optional[str] = ..., emulated: bool = ..., arch: _Optional[str] = ..., sm_count: _Optional[int] = ..., memory_bytes: _Optional[int] = ..., uuid: _Optional[str] = ...) -> None: ...

class DeviceStatus(_message.Message):
    __slots__ = ["device", "problem", "ready", "reserved_bytes", "used_bytes", "worker_pid", "worker_restarts"]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    PROBLEM_FIELD_NUMBER: _ClassVar[int]
    READY_FIELD_NUMBER: _ClassVar[int]
    RESERVED_BYTES_FIELD_NUMBER: _ClassVar[int]
    USED_BYTES_FIELD_NUMBER: _ClassVar[int]
    WORKER_PID_FIELD_NUMBER: _ClassVar[int]
    WORKER_RESTARTS_FIELD_NUMBER: _ClassVar[int]
    device: Device
    problem: str
    ready: bool
    reserved_bytes: int
    used_bytes: int
    worker_pid: int
    worker_restarts: int
    def __init__(self, device: _Optional[_Union[Device, _Mapping]] = ..., ready: bool = ..., problem: _Optional[str] = ..., worker_pid: _Optional[int] = ..., worker_restarts: _Optional[int] = ..., used_bytes: _Optional[int] = ..., reserved_bytes: _Optional[int] = ...) -> None: ...

class Done(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class ErrorDetail(_message.Message):
    __slots__ = ["index", "reason", "request_id", "subject", "suggestion"]
    class Reason(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    BAD_ARGUMENT: ErrorDetail.Reason
    BAD_DATA: ErrorDetail.Reason
    COMPILE_FAILED: ErrorDetail.Reason
    INDEX_FIELD_NUMBER: _ClassVar[int]
    IPC_UNAVAILABLE: ErrorDetail.Reason
    KERNEL_FAULT: ErrorDetail.Reason
    NO_DEVICE: ErrorDetail.Reason
    NO_WORKSPACE: ErrorDetail.Reason
    OUT_OF_MEMORY: ErrorDetail.Reason
    REASON_FIELD_NUMBER: _ClassVar[int]
    REASON_UNSPECIFIED: ErrorDetail.Reason
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    SUGGESTION_FIELD_NUMBER: _ClassVar[int]
    TOO_LARGE: ErrorDetail.Reason
    UNKNOWN_HANDLE: ErrorDetail.Reason
    UNKNOWN_NAME: ErrorDetail.Reason
    WORKER_DIED: ErrorDetail.Reason
    index: int
    reason: ErrorDetail.Reason
    request_id: str
    subject: str
    suggestion: str
    def __init__(self, reason: _Optional[_Union[ErrorDetail.Reason, str]] = ..., subject: _Optional[str] = ..., suggestion: _Optional[str] = ..., index: _Optional[int] = ..., request_id: _Optional[str] = ...) -> None: ...

class FreeHandles(_message.Message):
    __slots__ = ["handles"]
    HANDLES_FIELD_NUMBER: _ClassVar[int]
    handles: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, handles: _Optional[_Iterable[int]] = ...) -> None: ...

class Generator(_message.Message):
    __slots__ = ["high", "kind", "low", "seed"]
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    HIGH_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    KIND_UNSPECIFIED: Generator.Kind
    LOW_FIELD_NUMBER: _ClassVar[int]
    ONES: Generator.Kind
    RAND: Generator.Kind
    RANDINT: Generator.Kind
    RANDN: Generator.Kind
    SEED_FIELD_NUMBER: _ClassVar[int]
    ZEROS: Generator.Kind
    high: float
    kind: Generator.Kind
    low: float
    seed: int
    def __init__(self, kind: _Optional[_Union[Generator.Kind, str]] = ..., seed: _Optional[int] = ..., low: _Optional[float] = ..., high: _Optional[float] = ...) -> None: ...

class GetCacheStatsRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class GetCacheStatsResponse(_message.Message):
    __slots__ = ["compiles", "damaged", "directory", "disk", "memory", "modules", "write_failures"]
    COMPILES_FIELD_NUMBER: _ClassVar[int]
    DAMAGED_FIELD_NUMBER: _ClassVar[int]
    DIRECTORY_FIELD_NUMBER: _ClassVar[int]
    DISK_FIELD_NUMBER: _ClassVar[int]
    MEMORY_FIELD_NUMBER: _ClassVar[int]
    MODULES_FIELD_NUMBER: _ClassVar[int]
    WRITE_FAILURES_FIELD_NUMBER: _ClassVar[int]
    compiles: int
    damaged: int
    directory: str
    disk: CacheTierStats
    memory: CacheTierStats
    modules: CacheTierStats
    write_failures: int
    def __init__(self, memory: _Optional[_Union[CacheTierStats, _Mapping]] = ..., disk: _Optional[_Union[CacheTierStats, _Mapping]] = ..., modules: _Optional[_Union[CacheTierStats, _Mapping]] = ..., directory: _Optional[str] = ..., compiles: _Optional[int] = ..., damaged: _Optional[int] = ..., write_failures: _Optional[int] = ...) -> None: ...

class GetServerInfoRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class GetServerInfoResponse(_message.Message):
    __slots__ = ["compilers_confined", "devices", "max_message_bytes", "max_rank", "notes", "nvrtc_build", "nvrtc_version", "uptime_seconds", "version", "workspaces"]
    COMPILERS_CONFINED_FIELD_NUMBER: _ClassVar[int]
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    MAX_MESSAGE_BYTES_FIELD_NUMBER: _ClassVar[int]
    MAX_RANK_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    NVRTC_BUILD_FIELD_NUMBER: _ClassVar[int]
    NVRTC_VERSION_FIELD_NUMBER: _ClassVar[int]
    UPTIME_SECONDS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    WORKSPACES_FIELD_NUMBER: _ClassVar[int]
    compilers_confined: bool
    devices: _containers.RepeatedCompositeFieldContainer[DeviceStatus]
    max_message_bytes: int
    max_rank: int
    notes: _containers.RepeatedScalarFieldContainer[str]
    nvrtc_build: str
    nvrtc_version: str
    uptime_seconds: float
    version: str
    workspaces: int
    def __init__(self, version: _Optional[str] = ..., devices: _Optional[_Iterable[_Union[DeviceStatus, _Mapping]]] = ..., nvrtc_version: _Optional[str] = ..., nvrtc_build: _Optional[str] = ..., compilers_confined: bool = ..., max_message_bytes: _Optional[int] = ..., max_rank: _Optional[int] = ..., uptime_seconds: _Optional[float] = ..., notes: _Optional[_Iterable[str]] = ..., workspaces: _Optional[int] = ...) -> None: ...

class KernelResources(_message.Message):
    __slots__ = ["lowered_name", "name", "registers", "shared_bytes", "spill_bytes", "stack_bytes"]
    LOWERED_NAME_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    REGISTERS_FIELD_NUMBER: _ClassVar[int]
    SHARED_BYTES_FIELD_NUMBER: _ClassVar[int]
    SPILL_BYTES_FIELD_NUMBER: _ClassVar[int]
    STACK_BYTES_FIELD_NUMBER: _ClassVar[int]
    lowered_name: str
    name: str
    registers: int
    shared_bytes: int
    spill_bytes: int
    stack_bytes: int
    def __init__(self, name: _Optional[str] = ..., lowered_name: _Optional[str] = ..., registers: _Optional[int] = ..., shared_bytes: _Optional[int] = ..., stack_bytes: _Optional[int] = ..., spill_bytes: _Optional[int] = ...) -> None: ...

class ListOpsRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class ListOpsResponse(_message.Message):
    __slots__ = ["ops"]
    OPS_FIELD_NUMBER: _ClassVar[int]
    ops: _containers.RepeatedCompositeFieldContainer[OpDescription]
    def __init__(self, ops: _Optional[_Iterable[_Union[OpDescription, _Mapping]]] = ...) -> None: ...

class ListTensors(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class OpDescription(_message.Message):
    __slots__ = ["attributes", "details", "inputs", "name", "outputs", "summary", "tunables"]
    ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    DETAILS_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    TUNABLES_FIELD_NUMBER: _ClassVar[int]
    attributes: _containers.RepeatedCompositeFieldContainer[AttributeDescription]
    details: str
    inputs: _containers.RepeatedCompositeFieldContainer[TensorDescription]
    name: str
    outputs: _containers.RepeatedCompositeFieldContainer[TensorDescription]
    summary: str
    tunables: _containers.RepeatedCompositeFieldContainer[TunableDescription]
    def __init__(self, name: _Optional[str] = ..., summary: _Optional[str] = ..., details: _Optional[str] = ..., inputs: _Optional[_Iterable[_Union[TensorDescription, _Mapping]]] = ..., attributes: _Optional[_Iterable[_Union[AttributeDescription, _Mapping]]] = ..., outputs: _Optional[_Iterable[_Union[TensorDescription, _Mapping]]] = ..., tunables: _Optional[_Iterable[_Union[TunableDescription, _Mapping]]] = ...) -> None: ...

class OpenWorkspace(_message.Message):
    __slots__ = ["device", "id", "lease_seconds", "require_gpu"]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    LEASE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    REQUIRE_GPU_FIELD_NUMBER: _ClassVar[int]
    device: str
    id: str
    lease_seconds: float
    require_gpu: bool
    def __init__(self, id: _Optional[str] = ..., device: _Optional[str] = ..., require_gpu: bool = ..., lease_seconds: _Optional[float] = ...) -> None: ...

class Place(_message.Message):
    __slots__ = ["cuda_ipc", "resident", "shared_memory"]
    CUDA_IPC_FIELD_NUMBER: _ClassVar[int]
    RESIDENT_FIELD_NUMBER: _ClassVar[int]
    SHARED_MEMORY_FIELD_NUMBER: _ClassVar[int]
    cuda_ipc: CudaIpc
    resident: ResidentPlace
    shared_memory: SharedMemory
    def __init__(self, resident: _Optional[_Union[ResidentPlace, _Mapping]] = ..., shared_memory: _Optional[_Union[SharedMemory, _Mapping]] = ..., cuda_ipc: _Optional[_Union[CudaIpc, _Mapping]] = ...) -> None: ...

class PlanRequest(_message.Message):
    __slots__ = ["call"]
    CALL_FIELD_NUMBER: _ClassVar[int]
    call: RunRequest
    def __init__(self, call: _Optional[_Union[RunRequest, _Mapping]] = ...) -> None: ...

class PlanResponse(_message.Message):
    __slots__ = ["outputs"]
    class OutputsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Tensor, _Mapping]] = ...) -> None: ...
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    outputs: _containers.MessageMap[str, Tensor]
    def __init__(self, outputs: _Optional[_Mapping[str, Tensor]] = ...) -> None: ...

class PruneCacheRequest(_message.Message):
    __slots__ = ["max_age_seconds", "max_bytes"]
    MAX_AGE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    MAX_BYTES_FIELD_NUMBER: _ClassVar[int]
    max_age_seconds: float
    max_bytes: int
    def __init__(self, max_bytes: _Optional[int] = ..., max_age_seconds: _Optional[float] = ...) -> None: ...

class PruneCacheResponse(_message.Message):
    __slots__ = ["removed_bytes", "removed_entries"]
    REMOVED_BYTES_FIELD_NUMBER: _ClassVar[int]
    REMOVED_ENTRIES_FIELD_NUMBER: _ClassVar[int]
    removed_bytes: int
    removed_entries: int
    def __init__(self, removed_entries: _Optional[int] = ..., removed_bytes: _Optional[int] = ...) -> None: ...

class ReadChunk(_message.Message):
    __slots__ = ["bytes", "handle", "offset"]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    bytes: int
    handle: int
    offset: int
    def __init__(self, handle: _Optional[int] = ..., offset: _Optional[int] = ..., bytes: _Optional[int] = ...) -> None: ...

class ResidentPlace(_message.Message):
    __slots__ = ["handle", "offset"]
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    handle: int
    offset: int
    def __init__(self, handle: _Optional[int] = ..., offset: _Optional[int] = ...) -> None: ...

class RpcStatus(_message.Message):
    __slots__ = ["code", "details", "message"]
    CODE_FIELD_NUMBER: _ClassVar[int]
    DETAILS_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    code: int
    details: _containers.RepeatedCompositeFieldContainer[_any_pb2.Any]
    message: str
    def __init__(self, code: _Optional[int] = ..., message: _Optional[str] = ..., details: _Optional[_Iterable[_Union[_any_pb2.Any, _Mapping]]] = ...) -> None: ...

class RunReport(_message.Message):
    __slots__ = ["cache", "compile_ms", "config", "device", "kernel_us", "request_id", "warnings"]
    class ConfigEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    CACHE_FIELD_NUMBER: _ClassVar[int]
    COMPILE_MS_FIELD_NUMBER: _ClassVar[int]
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    KERNEL_US_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    cache: CacheSource
    compile_ms: float
    config: _containers.ScalarMap[str, int]
    device: Device
    kernel_us: float
    request_id: str
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, device: _Optional[_Union[Device, _Mapping]] = ..., cache: _Optional[_Union[CacheSource, str]] = ..., compile_ms: _Optional[float] = ..., kernel_us: _Optional[float] = ..., warnings: _Optional[_Iterable[str]] = ..., config: _Optional[_Mapping[str, int]] = ..., request_id: _Optional[str] = ...) -> None: ...

class RunRequest(_message.Message):
    __slots__ = ["attributes", "config", "destinations", "device", "extra_outputs", "inputs", "max_data_bytes", "op", "output_form", "require_gpu", "workspace"]
    class AttributesEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _struct_pb2.Value
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_struct_pb2.Value, _Mapping]] = ...) -> None: ...
    class ConfigEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class DestinationsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Tensor, _Mapping]] = ...) -> None: ...
    class InputsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Tensor, _Mapping]] = ...) -> None: ...
    ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    DESTINATIONS_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    EXTRA_OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    MAX_DATA_BYTES_FIELD_NUMBER: _ClassVar[int]
    OP_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FORM_FIELD_NUMBER: _ClassVar[int]
    REQUIRE_GPU_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    attributes: _containers.MessageMap[str, _struct_pb2.Value]
    config: _containers.ScalarMap[str, int]
    destinations: _containers.MessageMap[str, Tensor]
    device: str
    extra_outputs: _containers.RepeatedScalarFieldContainer[str]
    inputs: _containers.MessageMap[str, Tensor]
    max_data_bytes: int
    op: str
    output_form: OutputForm
    require_gpu: bool
    workspace: str
    def __init__(self, op: _Optional[str] = ..., inputs: _Optional[_Mapping[str, Tensor]] = ..., attributes: _Optional[_Mapping[str, _struct_pb2.Value]] = ..., extra_outputs: _Optional[_Iterable[str]] = ..., config: _Optional[_Mapping[str, int]] = ..., device: _Optional[str] = ..., require_gpu: bool = ..., output_form: _Optional[_Union[OutputForm, str]] = ..., workspace: _Optional[str] = ..., destinations: _Optional[_Mapping[str, Tensor]] = ..., max_data_bytes: _Optional[int] = ...) -> None: ...

class RunResponse(_message.Message):
    __slots__ = ["outputs", "report"]
    class OutputsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Tensor, _Mapping]] = ...) -> None: ...
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    REPORT_FIELD_NUMBER: _ClassVar[int]
    outputs: _containers.MessageMap[str, Tensor]
    report: RunReport
    def __init__(self, outputs: _Optional[_Mapping[str, Tensor]] = ..., report: _Optional[_Union[RunReport, _Mapping]] = ...) -> None: ...

class SharedMemory(_message.Message):
    __slots__ = ["offset", "region"]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    REGION_FIELD_NUMBER: _ClassVar[int]
    offset: int
    region: int
    def __init__(self, region: _Optional[int] = ..., offset: _Optional[int] = ...) -> None: ...

class SideRequest(_message.Message):
    __slots__ = ["workspace"]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    def __init__(self, workspace: _Optional[str] = ...) -> None: ...

class SideResponse(_message.Message):
    __slots__ = ["error", "region"]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    REGION_FIELD_NUMBER: _ClassVar[int]
    error: RpcStatus
    region: int
    def __init__(self, error: _Optional[_Union[RpcStatus, _Mapping]] = ..., region: _Optional[int] = ...) -> None: ...

class Source(_message.Message):
    __slots__ = ["defines", "headers", "kernels", "name", "options", "text"]
    class DefinesEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class HeadersEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    DEFINES_FIELD_NUMBER: _ClassVar[int]
    HEADERS_FIELD_NUMBER: _ClassVar[int]
    KERNELS_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    defines: _containers.ScalarMap[str, str]
    headers: _containers.ScalarMap[str, bytes]
    kernels: _containers.RepeatedScalarFieldContainer[str]
    name: str
    options: _containers.RepeatedScalarFieldContainer[str]
    text: bytes
    def __init__(self, name: _Optional[str] = ..., text: _Optional[bytes] = ..., headers: _Optional[_Mapping[str, bytes]] = ..., defines: _Optional[_Mapping[str, str]] = ..., options: _Optional[_Iterable[str]] = ..., kernels: _Optional[_Iterable[str]] = ...) -> None: ...

class Tensor(_message.Message):
    __slots__ = ["cuda_ipc", "data", "dtype", "generator", "handle", "shape", "shared_memory", "values"]
    CUDA_IPC_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    GENERATOR_FIELD_NUMBER: _ClassVar[int]
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    SHARED_MEMORY_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    cuda_ipc: CudaIpc
    data: bytes
    dtype: DType
    generator: Generator
    handle: int
    shape: _containers.RepeatedScalarFieldContainer[int]
    shared_memory: SharedMemory
    values: _struct_pb2.Value
    def __init__(self, dtype: _Optional[_Union[DType, str]] = ..., shape: _Optional[_Iterable[int]] = ..., data: _Optional[bytes] = ..., values: _Optional[_Union[_struct_pb2.Value, _Mapping]] = ..., generator: _Optional[_Union[Generator, _Mapping]] = ..., handle: _Optional[int] = ..., shared_memory: _Optional[_Union[SharedMemory, _Mapping]] = ..., cuda_ipc: _Optional[_Union[CudaIpc, _Mapping]] = ...) -> None: ...

class TensorDescription(_message.Message):
    __slots__ = ["description", "name", "optional"]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OPTIONAL_FIELD_NUMBER: _ClassVar[int]
    description: str
    name: str
    optional: bool
    def __init__(self, name: _Optional[str] = ..., description: _Optional[str] = ..., optional: bool = ...) -> None: ...

class TensorList(_message.Message):
    __slots__ = ["tensors"]
    TENSORS_FIELD_NUMBER: _ClassVar[int]
    tensors: _containers.RepeatedCompositeFieldContainer[Tensor]
    def __init__(self, tensors: _Optional[_Iterable[_Union[Tensor, _Mapping]]] = ...) -> None: ...

class TunableDescription(_message.Message):
    __slots__ = ["name", "values"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    name: str
    values: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, name: _Optional[str] = ..., values: _Optional[_Iterable[int]] = ...) -> None: ...

class WorkspaceOpened(_message.Message):
    __slots__ = ["device", "id", "lease_seconds", "max_message_bytes", "side_socket"]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    LEASE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    MAX_MESSAGE_BYTES_FIELD_NUMBER: _ClassVar[int]
    SIDE_SOCKET_FIELD_NUMBER: _ClassVar[int]
    device: Device
    id: str
    lease_seconds: float
    max_message_bytes: int
    side_socket: str
    def __init__(self, id: _Optional[str] = ..., device: _Optional[_Union[Device, _Mapping]] = ..., lease_seconds: _Optional[float] = ..., side_socket: _Optional[str] = ..., max_message_bytes: _Optional[int] = ...) -> None: ...

class WorkspaceRequest(_message.Message):
    __slots__ = ["bench", "cancel", "close", "copy", "create", "free", "list", "open", "plan", "read", "request_id", "run", "timeout_seconds", "write"]
    BENCH_FIELD_NUMBER: _ClassVar[int]
    CANCEL_FIELD_NUMBER: _ClassVar[int]
    CLOSE_FIELD_NUMBER: _ClassVar[int]
    COPY_FIELD_NUMBER: _ClassVar[int]
    CREATE_FIELD_NUMBER: _ClassVar[int]
    FREE_FIELD_NUMBER: _ClassVar[int]
    LIST_FIELD_NUMBER: _ClassVar[int]
    OPEN_FIELD_NUMBER: _ClassVar[int]
    PLAN_FIELD_NUMBER: _ClassVar[int]
    READ_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    WRITE_FIELD_NUMBER: _ClassVar[int]
    bench: BenchRequest
    cancel: CancelRequest
    close: CloseWorkspace
    copy: CopyBytes
    create: Tensor
    free: FreeHandles
    list: ListTensors
    open: OpenWorkspace
    plan: PlanRequest
    read: ReadChunk
    request_id: int
    run: RunRequest
    timeout_seconds: float
    write: WriteChunk
    def __init__(self, request_id: _Optional[int] = ..., timeout_seconds: _Optional[float] = ..., open: _Optional[_Union[OpenWorkspace, _Mapping]] = ..., close: _Optional[_Union[CloseWorkspace, _Mapping]] = ..., cancel: _Optional[_Union[CancelRequest, _Mapping]] = ..., create: _Optional[_Union[Tensor, _Mapping]] = ..., write: _Optional[_Union[WriteChunk, _Mapping]] = ..., read: _Optional[_Union[ReadChunk, _Mapping]] = ..., copy: _Optional[_Union[CopyBytes, _Mapping]] = ..., free: _Optional[_Union[FreeHandles, _Mapping]] = ..., list: _Optional[_Union[ListTensors, _Mapping]] = ..., run: _Optional[_Union[RunRequest, _Mapping]] = ..., bench: _Optional[_Union[BenchRequest, _Mapping]] = ..., plan: _Optional[_Union[PlanRequest, _Mapping]] = ...) -> None: ...

class WorkspaceResponse(_message.Message):
    __slots__ = ["bench", "chunk", "done", "error", "opened", "plan", "request_id", "run", "tensor", "tensors"]
    BENCH_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    DONE_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    OPENED_FIELD_NUMBER: _ClassVar[int]
    PLAN_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    TENSORS_FIELD_NUMBER: _ClassVar[int]
    TENSOR_FIELD_NUMBER: _ClassVar[int]
    bench: BenchResponse
    chunk: bytes
    done: Done
    error: RpcStatus
    opened: WorkspaceOpened
    plan: PlanResponse
    request_id: int
    run: RunResponse
    tensor: Tensor
    tensors: TensorList
    def __init__(self, request_id: _Optional[int] = ..., error: _Optional[_Union[RpcStatus, _Mapping]] = ..., done: _Optional[_Union[Done, _Mapping]] = ..., opened: _Optional[_Union[WorkspaceOpened, _Mapping]] = ..., tensor: _Optional[_Union[Tensor, _Mapping]] = ..., chunk: _Optional[bytes] = ..., tensors: _Optional[_Union[TensorList, _Mapping]] = ..., run: _Optional[_Union[RunResponse, _Mapping]] = ..., bench: _Optional[_Union[BenchResponse, _Mapping]] = ..., plan: _Optional[_Union[PlanResponse, _Mapping]] = ...) -> None: ...

class WriteChunk(_message.Message):
    __slots__ = ["data", "handle", "offset"]
    DATA_FIELD_NUMBER: _ClassVar[int]
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    handle: int
    offset: int
    def __init__(self, handle: _Optional[int] = ..., offset: _Optional[int] = ..., data: _Optional[bytes] = ...) -> None: ...

class DType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class OutputForm(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class CacheSource(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
