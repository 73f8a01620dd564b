"""What each Python value means as the argument of a kernel's parameter."""

import ctypes
import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from kiln._errors import InvalidArgumentError
from kiln._jobs.aliasing import Use
from kiln._jobs.encoding import flag
from kiln._jobs.layouts import innermost
from kiln._jobs.packing import Packed, pack, pack_each
from kiln._jobs.pointers import STRUCTS, use_of
from kiln._jobs.texture import Texture
from kiln._jobs.views import Integers, byte_strides, is_told_strides, span_of
from kiln._operand import layout_of
from kiln._results import KernelParameter, TypeLayout
from kiln._source import wrong

# An argument that travels in the job itself. None is a null pointer.
Immediate = int | float | bytes | None
_MOST_STRIDES = 32


@dataclasses.dataclass(eq=False)
class Table:
    """An array that holds pointers, so only the device can make it."""

    contents: Packed


@dataclasses.dataclass(eq=False)
class Sampled:
    texture: Texture
    use: Use


@dataclasses.dataclass(frozen=True)
class TensorMap:
    """A TMA descriptor of an array, for a `const __grid_constant__ CUtensorMap`.

    Attributes:
        array: One to five axes, of which the last is the fastest. The kernel may write to it.
        box: The extents of one copy: integers, or expressions of the tuning parameters.
        swizzle: The bytes within which shared memory is permuted: 0, 32, 64 or 128.
    """

    array: Any
    box: Sequence[int | str]
    swizzle: int | str = 0


@dataclasses.dataclass(eq=False)
class Mapped:
    tensor_map: TensorMap
    use: Use


Argument = Immediate | Use | Packed | Table | Sampled | Mapped


def uses_in(argument: Argument) -> list[Use]:
    if isinstance(argument, Table):
        argument = argument.contents
    if isinstance(argument, Packed):
        return list(argument.pointers.values())
    if isinstance(argument, Sampled | Mapped):
        return [argument.use]
    return [argument] if isinstance(argument, Use) else []


def number_of(value: Any) -> Any:
    """A real number of any library's as Python's. Anything else is given back."""
    if isinstance(value, ctypes._SimpleCData):
        return value.value
    if getattr(value, "shape", None) == () and hasattr(value, "item"):
        plain = value[()] if isinstance(value, np.ndarray) else value
        if isinstance(plain, np.generic) and plain.dtype.kind in "fV" and not plain.dtype.names:
            return float(plain) if plain.dtype.name[:4] != "void" else plain.tobytes()
        if isinstance(number := plain.item(), int | float | complex):
            return number
    return value


def _pointer_argument(name: str, value: Any, parameter: KernelParameter | None) -> Argument:
    pointee = parameter.layout.parts[0] if parameter and parameter.layout.parts else None
    writable = parameter is None or not parameter.read_only
    if isinstance(value, list | tuple) and pointee and parameter and not parameter.dtype:
        element = innermost(pointee)
        if (element.kind in ("pointer", "struct") or (not element.kind and element.bytes)) and not (
            element.dtype and value and np.isscalar(value[0])
        ):
            packed = pack_each(name, value, pointee)
            if packed.pointers:
                return Table(packed)
            value = bytes(packed.raw)
    return use_of(name, value, pointee, writable)


def argument_of(name: str, value: Any, parameter: KernelParameter | None) -> Argument:
    """The server judges whether it suits the parameter, which is None if there are too many."""
    if isinstance(value, str):
        raise wrong(name, value, "an array, a number, None, or a struct's members")
    if isinstance(value, TensorMap):
        return Mapped(value, use_of(name, value.array, None, True))
    if parameter is None or parameter.pointer:
        if isinstance(value, np.generic | ctypes._SimpleCData) or parameter is None:
            value = number_of(value)
        if value is None or isinstance(value, int | float):
            return value
        return _pointer_argument(name, value, parameter)
    layout, number = parameter.layout, number_of(value)
    if isinstance(number, bytes) or value is None:
        return number  # type: ignore[no-any-return]
    if isinstance(value, Texture) or (layout.kind == "texture" and not isinstance(number, int)):
        texture = value if isinstance(value, Texture) else Texture(value)
        return Sampled(texture, use_of(name, texture.array, None, False))
    if isinstance(number, int | float) and (parameter.dtype or not layout.kind):
        return number
    if not parameter.dtype:
        return pack(name, value, layout)
    if isinstance(number, complex | list | tuple | dict | np.void) or isinstance(value, STRUCTS):
        raise wrong(name, value, f"a number, for `{parameter}`")
    return use_of(name, value, None, False)


def _integers_of(name: str, value: Any, parameter: KernelParameter | None) -> Integers:
    if isinstance(value, TensorMap):
        return []
    if parameter and not parameter.pointer and not parameter.dtype:
        try:
            return pack(name, value, parameter.layout).integers
        except InvalidArgumentError:
            return []
    if parameter and not parameter.dtype.startswith(("int", "uint")):
        return []
    if isinstance(number := number_of(value), int):
        return [(name, number)]
    # Only its name says that an array of integers holds strides and not data.
    size = (
        len(value) if isinstance(value, list | tuple) else math.prod(getattr(value, "shape", (0,)))
    )
    if "stride" in name.lower() and 0 < size <= _MOST_STRIDES:
        items = np.ravel(value.tolist() if hasattr(value, "tolist") else np.asarray(value))
        return [(name, int(item)) for item in items]
    return []


def _with_views(
    change: Callable[[str, Any, TypeLayout], Any], name: str, value: Any, layout: TypeLayout | None
) -> Any:
    """The argument, with `change` applied to each strided view that stands for a pointer in it."""
    if layout is None:
        return value
    if layout.kind in ("struct", "array", "pointer") and type(value) in (list, tuple, dict):
        inner = layout.parts if layout.kind == "struct" else layout.parts * len(value)
        if isinstance(value, dict):
            by_name = {part.name: part for part in inner}
            return {
                key: _with_views(change, f"{name}.{key}", one, by_name.get(key))
                for key, one in value.items()
            }
        if len(inner) == len(value) and any(
            part.kind not in ("number", "complex") for part in inner[:_MOST_STRIDES]
        ):
            return [
                _with_views(change, f"{name}.{part.name}", one, part)
                for one, part in zip(value, inner, strict=True)
            ]
    is_view = layout.kind == "pointer" and byte_strides(value) and math.prod(value.shape)
    return change(name, value, layout) if is_view else value


def with_spans(
    given: Mapping[str, Any],
    parameters: Sequence[KernelParameter | None],
    constants: Callable[[], Integers],
    strided: Any,
) -> dict[str, Any]:
    """Puts a Span in the place of each view that the kernel is to see as it lies in memory."""
    pairs = list(zip(given.items(), parameters, strict=True))
    integers: list[tuple[str, int]] = []

    def laid_out(name: str, value: Any, layout: TypeLayout) -> Any:
        if strided is not None:
            return span_of(name, value) if flag("strided", strided) else value
        if not integers:
            for (key, one), parameter in pairs:
                integers.extend(_integers_of(key, one, parameter))
            integers.extend(constants())
        others = [
            key for (key, _), parameter in pairs if key != name and parameter and parameter.pointer
        ]
        told = is_told_strides(name, value, layout.parts[0].bytes, integers, others)
        return span_of(name, value) if told else value

    return {
        name: _with_views(laid_out, name, value, parameter.layout if parameter else None)
        for (name, value), parameter in pairs
    }


def suits(args: Sequence[Any], parameters: Sequence[KernelParameter]) -> bool:
    """As far as can be told here, to choose among overloads."""
    try:
        made = [argument_of("", *pair) for pair in zip(args, parameters, strict=True)]
    except InvalidArgumentError:
        return False
    return all(
        one.pointer and one.dtype in ("", layout_of(use.operand).dtype.name)
        for use, one in zip(made, parameters, strict=True)
        if isinstance(use, Use)
    )
