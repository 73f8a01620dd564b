"""Loads the extension module of client/native, which an install may lack, and says what it has."""

import atexit
import enum
import functools
import importlib.machinery
import importlib.util
import os
import sysconfig
import traceback
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, cast

import grpc

from kiln._errors import Error, InvalidArgumentError, error_class
from kiln._installation import launcher_modules
from kiln.v1 import kiln_pb2 as pb

if TYPE_CHECKING:
    from kiln._launch.libraries import Library

_INTERFACE = 2


class Recipe(NamedTuple):
    """How to prepare a plan. client/native/preparing.cpp reads these fields by their order.

    Attributes:
        settings: A PrepareRequest, to which the card and the tensors below are added.
        inputs: The place of each among the arguments, by name.
        outputs: Likewise for the arrays that are given to be written to.
        owner: Plans share __constant__ and __device__ variables only if they have the same.
        ask: Takes the request, and gives the response.
        hear: Takes that, and whether it has warnings.
        written: Only for a caller's own kernel: the places of the arrays that it may change.
    """

    settings: bytes
    inputs: dict[str, int]
    outputs: dict[str, int]
    owner: int
    ask: Callable[[bytes], bytes]
    hear: Callable[[bytes, bool], object]
    written: tuple[int, ...] | None = None


class Depends(enum.IntEnum):
    """What the plan of a caller's own kernel depends on. The rest is put in at each launch."""

    ON_TYPES = 0
    ON_SIZES = 1
    ON_ALL_NUMBERS = 2


class Table(Protocol):
    """The most recently used plans, by their arguments.

    A call gives None if an argument is neither a dense array on the GPU nor a plain value, and
    False if it has no plan for them.
    """

    def run(self, *arguments: Any) -> tuple[Any, ...] | Literal[False] | None:
        """Launches an op or a job, and gives the outputs that it made."""

    def run_unwatched(self, *arguments: Any) -> tuple[Any, ...] | Literal[False] | None:
        """The same, but None if an array needs autograd, or one of `Library.watchers` is true."""

    def run_new(self, recipe: Recipe, /, *arguments: Any) -> tuple[Any, ...] | None:
        """As `run`, with a plan that it prepares and remembers."""

    def keep(self, recipe: Recipe, /, *arguments: Any) -> None:
        """Prepares and remembers a plan, and launches nothing."""

    def launch(
        self, shape: Any, arguments: tuple[Any, ...], recipe: Recipe = ..., /
    ) -> bool | None:
        """Launches a caller's own kernel. `shape` has the grid, the block and any shared bytes."""

    def reset(self, depends: Depends, /) -> None:
        """Forgets its plans."""


class Native(Protocol):
    Table: Callable[[], Table]

    def add_library(self, library: "Library", /) -> None: ...

    def reads(self, *arguments: Any) -> bool:
        """Whether Table.run could."""

    def arch(self, device: int, /) -> str:
        """Such as "sm_90". It makes no context."""

    def outdate(self) -> None:
        """Empties every table."""

    def check(self, device: int = ..., /) -> None:
        """Waits for all GPUs and raises bad data; or given one, only if that has reported some."""

    def read_variables(self, device: int, owner: int, /) -> dict[str, bytes]:
        """Waits for the GPU, and gives those that may have changed."""

    def set_variable(self, device: int, owner: int, name: str, value: bytes, /) -> None: ...

    def release(self, owner: int, /) -> None:
        """Forgets an owner's variables."""

    def fail_at_exit(self) -> None: ...

    def confine(
        self, readable: tuple[bytes, ...], writable: tuple[bytes, ...], scratch: bytes, /
    ) -> bool:
        """As jit/core/process/confinement.h has it. False if files are left within reach."""


def _make_error(code: int, reason: int, message: bytes, subject: bytes, index: int | None) -> Error:
    code_name = next(one.name for one in grpc.StatusCode if one.value[0] == code)
    reason_name = pb.ErrorDetail.Reason.Name(reason) if reason else ""
    return error_class(code_name, reason_name)(
        message.decode(errors="replace"),
        code=code_name,
        reason=reason_name,
        subject=subject.decode(errors="replace"),
        index=index,
    )


def _asked_to_wait() -> bool:
    setting = os.environ.get("KILN_SYNC", "")
    if setting not in ("", "0", "1"):
        raise InvalidArgumentError(
            f"KILN_SYNC is {setting!r}; expected 1 or 0", subject="KILN_SYNC"
        )
    return setting == "1"


def _check_at_exit(module: Native) -> None:
    try:
        module.check()
    except Error as error:
        traceback.print_exception(error)
        module.fail_at_exit()


@functools.cache
def native() -> Native | None:
    """The module, if this install has one and this Python has the stable ABI."""
    if ".abi3.so" not in importlib.machinery.EXTENSION_SUFFIXES or sysconfig.get_config_var(
        "Py_GIL_DISABLED"
    ):
        return None
    for path in launcher_modules():
        spec = importlib.util.spec_from_file_location("kiln._launcher", path)
        assert spec
        module = importlib.util.module_from_spec(spec)
        if module.INTERFACE == _INTERFACE:
            module.configure(_make_error, _asked_to_wait())
            atexit.register(_check_at_exit, cast(Native, module))
            return cast(Native, module)
    return None


def loaded_module() -> Native:
    """For callers who have a Library, and so the module."""
    module = native()
    assert module
    return module


def _if_loaded() -> Native | None:
    return native() if native.cache_info().currsize else None


def check() -> None:
    """Waits for the GPUs that this process has launched on, and raises the first bad data."""
    if module := _if_loaded():
        module.check()


def raise_reported(device: int) -> None:
    """Raises the bad data that this process's launches on a GPU have reported by now."""
    if module := _if_loaded():
        module.check(device)


class Winners:
    """Counts this process's changes to the winners, since plans hold them."""

    era = 0

    @classmethod
    def changed(cls) -> None:
        cls.era += 1
        if module := _if_loaded():
            module.outdate()
