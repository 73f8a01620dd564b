"""Makes CPU tensors stand in for CUDA's in a script that was written for a GPU."""

import contextlib
import functools
import sys
import threading
import time
import types
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._device import DeviceContext

from kiln.torch._connections import get_connection

_is_available = torch.cuda.is_available
_started = threading.Event()


def has_gpu() -> bool:
    return _is_available()


def standing_in() -> bool:
    return _started.is_set()


def _stand_in_for(device: Any) -> Any:
    is_cuda = isinstance(device, str | torch.device) and str(device).partition(":")[0] == "cuda"
    return torch.device("cpu") if is_cuda or type(device) is int else device


class _OnTheCpu(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if "device" in kwargs:
            kwargs["device"] = _stand_in_for(kwargs["device"])
        kwargs.pop("pin_memory", None)
        if func is torch._C.TensorBase.to and len(args) > 1:
            args = (args[0], _stand_in_for(args[1]), *args[2:])
        return func(*args, **kwargs)


class _Event:
    def __init__(self, *_args: Any, **_kwargs: Any) -> None:
        self._recorded = 0.0

    def record(self, _stream: Any = None) -> None:
        self._recorded = time.perf_counter()

    def elapsed_time(self, end: "_Event") -> float:
        return 1e3 * (end._recorded - self._recorded)

    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        pass

    def wait(self, _stream: Any = None) -> None:
        pass


class _Stream(contextlib.nullcontext[None]):
    cuda_stream = 0

    def __init__(self, *_args: Any, **_kwargs: Any) -> None:
        super().__init__()

    def synchronize(self) -> None:
        pass

    def wait_stream(self, _other: Any) -> None:
        pass

    wait_event = wait_stream


def _always(value: Any) -> Callable[..., Any]:
    return lambda *_args, **_kwargs: value


def _properties(_device: Any = None) -> Any:
    device = get_connection().device
    major, minor = divmod(int("".join(filter(str.isdigit, device.arch))), 10)
    return types.SimpleNamespace(
        name=device.name,
        major=major,
        minor=minor,
        multi_processor_count=device.sm_count,
        total_memory=device.memory_bytes,
    )


def _except_to_pytorch(answer: Any, real: Callable[..., Any]) -> Callable[..., Any]:
    """PyTorch's own modules, such as the optimisers, would go on to call CUDA."""

    @functools.wraps(real)
    def tell(*args: Any) -> Any:
        asker = sys._getframe(1).f_globals.get("__name__", "").partition(".")[0]
        return real(*args) if asker in ("torch", "kiln") else answer

    return tell


def start() -> None:
    """For the rest of the process."""
    _started.set()
    real: Any = torch._C.TensorBase
    for name, value in {
        "cuda": lambda tensor, *_args, **_kwargs: tensor,
        "pin_memory": lambda tensor, *_args, **_kwargs: tensor,
        "is_cuda": property(_except_to_pytorch(True, real.is_cuda.__get__)),
        "device": property(_except_to_pytorch(torch.device("cuda", 0), real.device.__get__)),
    }.items():
        setattr(torch.Tensor, name, value)
    vars(torch.cuda).update(
        is_available=_except_to_pytorch(True, torch.cuda.is_available),
        device_count=_except_to_pytorch(1, torch.cuda.device_count),
        current_device=_except_to_pytorch(0, torch.cuda.current_device),
        synchronize=_always(None),
        set_device=_always(None),
        init=_always(None),
        device=_Stream,
        stream=_Stream,
        Stream=_Stream,
        current_stream=_Stream,
        default_stream=_Stream,
        Event=_Event,
        get_device_properties=_properties,
        get_device_name=lambda _device=None: _properties().name,
        get_device_capability=lambda _device=None: (_properties().major, _properties().minor),
    )
    # A default device is filled in after every other mode has seen the call.
    default: Any = DeviceContext
    make = default.__init__
    default.__init__ = lambda context, device: make(context, _stand_in_for(device))
    _OnTheCpu().__enter__()  # type: ignore[no-untyped-call]
