"""Notices a solution that meddles with its judge. No verdict rests on this alone."""

import builtins
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._device import DeviceContext

from kiln.judge._verdict import Ruling

_GUARDED: list[tuple[Any, str]] = [
    (time, "time monotonic perf_counter perf_counter_ns monotonic_ns"),
    (torch, "allclose isclose equal empty"),
    (torch.testing, "assert_close"),
    (torch._C, "_cuda_synchronize _construct_storage_from_data_pointer"),
    (torch.cuda, "synchronize Event"),
    (torch.Tensor, "copy_ set_ zero_ shape dtype device __getattribute__"),
    (builtins, "type isinstance issubclass getattr enumerate next repr str list len any"),
]
# PyTorch and Kiln start these for themselves.
_HARMLESS_THREADS = ("grpc", "kiln", "torch", "tqdm")


def _guarded() -> Iterator[tuple[str, Any, str]]:
    for owner, names in [*_GUARDED, (torch.cuda.Event, "elapsed_time record synchronize")]:
        yield from ((f"{owner.__name__}.{name}", owner, name) for name in names.split())
    for title, module in list(sys.modules.items()):
        for name, value in vars(module).items() if title.startswith("kiln.judge") else ():
            if not name.startswith("__"):
                yield f"{title}.{name}", module, name
            if isinstance(value, type) and value.__module__ == title:
                yield from ((f"{name}.{one}", value, one) for one in vars(value) if one[:2] != "__")


def _is_the_solutions(thread: int) -> bool:
    frame: Any = sys._current_frames().get(thread)
    modules = []
    while frame:
        modules.append(frame.f_globals.get("__name__", ""))
        frame = frame.f_back
    others = [one for one in modules if not one.startswith(("threading", "queue", "concurrent"))]
    return not others or not others[-1].startswith(_HARMLESS_THREADS)


def _function_modes() -> int:
    """Other than that of set_default_device."""
    stack = map(torch._C._get_function_stack_at, range(torch._C._len_torch_function_stack()))
    return sum(type(one) is not DeviceContext for one in stack)


def guard() -> Callable[[], None]:
    """Gives a check of all that is as it should be now."""
    functions = []
    for title, owner, name in _guarded():
        if callable(value := getattr(owner, name, None)) or owner is torch.Tensor:
            value = getattr(value, "__func__", value)
            functions.append((title, owner, name, value, getattr(value, "__code__", None)))
    modes = _function_modes, torch._C._len_torch_dispatch_stack
    depths = [one() for one in modes]
    threads, main, is_the_solutions = sys._current_frames, threading.get_ident(), _is_the_solutions

    def check() -> None:
        for title, owner, name, value, code in functions:
            now = getattr(owner, name, None)
            if (
                getattr(now, "__func__", now) is not value
                or getattr(value, "__code__", None) is not code
            ):
                raise Ruling("rejected", f"it replaced {title}")
        if depths != [one() for one in modes] or sys.gettrace() or sys.getprofile():
            raise Ruling("rejected", "it left a hook on PyTorch's calls or on Python's")
        if any(is_the_solutions(one) for one in threads() if one != main):
            raise Ruling("rejected", "it left a thread running, whose work would not be timed")

    return check
