"""Kiln's Python client.

with kiln.connect() as k:
    y = k.ops.erfinv(x)
"""

from importlib import import_module
from typing import TYPE_CHECKING

from kiln._errors import (
    BadDataError,
    CancelledError,
    CompileError,
    DeadlineExceededError,
    Error,
    FailedPreconditionError,
    HostCopyWarning,
    InvalidArgumentError,
    KernelFaultError,
    KilnWarning,
    NotFoundError,
    OutOfMemoryError,
    ResourceExhaustedError,
    UnavailableError,
    UnknownOpError,
    WorkspaceLostError,
)

__all__ = [
    "BadDataError",
    "BenchResult",
    "CacheStats",
    "CacheTier",
    "CancelledError",
    "CompileError",
    "CompileResult",
    "Connection",
    "DeadlineExceededError",
    "Device",
    "DeviceStatus",
    "Error",
    "FailedPreconditionError",
    "HostCopyWarning",
    "Image",
    "InvalidArgumentError",
    "KernelFaultError",
    "KernelResources",
    "KilnWarning",
    "NotFoundError",
    "OutOfMemoryError",
    "Removed",
    "Report",
    "ResourceExhaustedError",
    "RunResult",
    "ServerInfo",
    "Source",
    "Spec",
    "Tensor",
    "UnavailableError",
    "UnknownOpError",
    "WorkspaceLostError",
    "connect",
]

if TYPE_CHECKING:
    from kiln._connection import Connection, connect
    from kiln._results import (
        BenchResult,
        CacheStats,
        CacheTier,
        CompileResult,
        Device,
        DeviceStatus,
        Image,
        KernelResources,
        Removed,
        Report,
        RunResult,
        ServerInfo,
    )
    from kiln._source import Source
    from kiln._spec import Spec
    from kiln._tensor import Tensor
else:

    def __getattr__(name):
        # NumPy and gRPC take a fifth of a second to load, which the `kiln` command must not pay.
        if name in __all__:
            for module in ("_spec", "_source", "_results", "_tensor", "_connection"):
                if found := getattr(import_module(f"kiln.{module}"), name, None):
                    globals()[name] = found
                    return found
        raise AttributeError(f"module 'kiln' has no attribute {name!r}")

    def __dir__():
        return __all__
