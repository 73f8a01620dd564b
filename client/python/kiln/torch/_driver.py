"""Calls of the CUDA driver that PyTorch has no function for."""

import ctypes
import functools
from typing import Any


@functools.cache
def driver() -> Any:
    return ctypes.CDLL("libcuda.so.1")


def failure(doing: str, status: int) -> RuntimeError:
    text = ctypes.c_char_p()
    driver().cuGetErrorString(status, ctypes.byref(text))
    return RuntimeError(f"CUDA error: {(text.value or b'unknown').decode()}, in {doing}")


def call(function: str, *arguments: Any) -> None:
    if status := getattr(driver(), function)(*arguments):
        raise failure(function, status)


def result(kind: Any, function: str, *arguments: Any) -> Any:
    """Of a call that gives it through its first parameter."""
    given = kind()
    call(function, ctypes.byref(given), *arguments)
    return given
