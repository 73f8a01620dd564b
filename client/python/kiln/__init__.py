"""Kiln's Python client.

with kiln.connect() as k:
    y = k.ops.erfinv(x)
"""

from importlib import import_module
from typing import TYPE_CHECKING

# ruff: noqa: F405
__all__ = [
    "BadDataError",
    "BenchResult",
    "CacheStats",
    "CacheTier",
    "CancelledError",
    "Comparison",
    "CompileError",
    "CompileResult",
    "Connection",
    "DeadlineExceededError",
    "Device",
    "DeviceStatus",
    "DeviceVariable",
    "Diagnostic",
    "DroppedCode",
    "Error",
    "ExpectedOp",
    "Exported",
    "FailedPreconditionError",
    "HostCopyWarning",
    "Image",
    "ImportedWinners",
    "InvalidArgumentError",
    "Job",
    "Kernel",
    "KernelFaultError",
    "KernelParameter",
    "KernelProfile",
    "KernelResources",
    "KernelTimeoutError",
    "KilnWarning",
    "Launch",
    "LineProfile",
    "MismatchError",
    "Module",
    "NotFoundError",
    "OutOfMemoryError",
    "OverLimitError",
    "OverloadedError",
    "PermissionDeniedError",
    "Pointer",
    "Prepared",
    "Removed",
    "Report",
    "ResourceExhaustedError",
    "RunResult",
    "ServerInfo",
    "SharedTier",
    "Source",
    "Spec",
    "Tensor",
    "TensorMap",
    "Texture",
    "Throughput",
    "TlsError",
    "Trial",
    "TuneProgress",
    "TuneResult",
    "TuningError",
    "TypeLayout",
    "UnauthenticatedError",
    "UnavailableError",
    "UnknownKernelError",
    "UnknownOpError",
    "Verdict",
    "Winner",
    "WorkspaceLostError",
    "connect",
    "load",
    "restore_module",
]

if TYPE_CHECKING:
    from kiln._connection import Connection, connect
    from kiln._errors import *  # noqa: F403
    from kiln._expectation import ExpectedOp
    from kiln._jobs.arguments import TensorMap
    from kiln._jobs.job import Job
    from kiln._jobs.kernel import Kernel, Launch
    from kiln._jobs.module import Module
    from kiln._jobs.saving import restore_module
    from kiln._jobs.texture import Texture
    from kiln._launch.exported import Exported, load
    from kiln._launch.prepared import Prepared
    from kiln._results import *  # noqa: F403
    from kiln._source import Source
    from kiln._spec import Spec
    from kiln._tensor import Pointer, Tensor
    from kiln._tuning.results import Trial, TuneProgress, TuneResult
else:
    _HOMES = (
        "_errors",
        "_spec",
        "_results",
        "_source",
        "_tensor",
        "_expectation",
        "_tuning.results",
        "_jobs.kernel",
        "_jobs.texture",
        "_jobs.arguments",
        "_launch.exported",
        "_connection",
        "_jobs.saving",
    )

    def __getattr__(name):
        # NumPy and gRPC take a fifth of a second to load, which the `kiln` command must not pay.
        if name in __all__:
            for module in _HOMES:
                if found := getattr(import_module(f"kiln.{module}"), name, None):
                    globals()[name] = found
                    return found
        raise AttributeError(f"module 'kiln' has no attribute {name!r}")

    def __dir__():
        return __all__
