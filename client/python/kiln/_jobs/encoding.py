"""Turns the dicts and lists that spell a job into its message. Their meaning is for the server."""

import contextlib
import numbers
import operator
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from kiln._errors import InvalidArgumentError, unknown_name
from kiln._source import table, wrong
from kiln._spec import dtype_of, unsigned
from kiln.v1 import kiln_pb2 as pb

_BUFFER_KEYS = ("shape", "dtype", "init", "output", "low", "high", "seed")
# The keys that go with each kind of step: those it needs, and those it may have.
_STEP_KEYS = {
    "launch": (("grid", "block"), ("cluster", "shared", "args")),
    "fill": (("value",), ("count",)),
    "copy": (("to",), ("count",)),
    "set": (("value",), ("count",)),
}
_ANY_STEP_KEY = dict.fromkeys(
    key for action, (needed, more) in _STEP_KEYS.items() for key in (action, *needed, *more)
)


def check_keys(where: str, given: Mapping[str, Any], known: Collection[str]) -> None:
    for key in given:
        if key not in known:
            raise unknown_name(f"{where} has no key", key, known)


def flag(where: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise wrong(where, value, "true or false")
    return bool(value)


def _text(where: str, value: Any) -> str:
    if not isinstance(value, str):
        raise wrong(where, value, "a string")
    return value


def _several(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    return value if isinstance(value, list | tuple | range) else (value,)


def expression(where: str, value: Any) -> str:
    if isinstance(value, str):
        return value
    if not isinstance(value, bool):
        with contextlib.suppress(TypeError):
            return str(operator.index(value))
    raise wrong(where, value, "an integer, or an expression in a string")


def expressions(where: str, value: Any) -> list[str]:
    return [expression(where, item) for item in _several(value)]


def parameter_values(where: str, value: Any) -> list[Any]:
    """All integers, or all text."""
    values = _several(value)
    if not values or not all(
        (isinstance(one, str) and one.strip())
        or (isinstance(one, numbers.Integral | np.bool_) and -(2**63) <= int(one) < 2**63)
        for one in values
    ):
        raise wrong(where, value, "an integer or a type's name, or a list of one or more")
    plain = [one if isinstance(one, str) else int(one) for one in values]
    return list(map(str, plain)) if any(isinstance(one, str) for one in plain) else plain


def encode_parameter(where: str, value: Any, parameter: pb.JobParameter) -> None:
    values = parameter_values(where, value)
    (parameter.texts if isinstance(values[0], str) else parameter.values).extend(values)


def encode_buffer(where: str, given: Any, buffer: pb.JobBuffer) -> None:
    if isinstance(given, pb.JobBuffer):
        buffer.CopyFrom(given)
        return
    keys = table(where, given)
    check_keys(where, keys, _BUFFER_KEYS)
    buffer.shape.extend(expressions(f"{where}.shape", keys.get("shape", ())))
    if "dtype" in keys:
        try:
            buffer.dtype = dtype_of(keys["dtype"]).wire
        except InvalidArgumentError as error:
            error.args = (f"{where}.dtype: {error}",)
            raise
    buffer.init = _text(f"{where}.init", keys.get("init", ""))
    buffer.output = flag(f"{where}.output", keys.get("output", False))
    for bound in ("low", "high"):
        if bound in keys:
            if not isinstance(keys[bound], numbers.Real) or isinstance(keys[bound], bool):
                raise wrong(f"{where}.{bound}", keys[bound], "a number")
            setattr(buffer, bound, float(keys[bound]))
    if "seed" in keys:
        buffer.seed = unsigned(f"{where}.seed", keys["seed"])


def _tensor_map(where: str, keys: Mapping[str, Any]) -> pb.JobTensorMap:
    lists = ("box", "shape", "strides")
    check_keys(where, keys, ("tensor_map", "offset", "swizzle", *lists))
    if "box" not in keys:
        raise InvalidArgumentError(f"{where} is a tensor map, which needs box", subject="box")
    offset, swizzle = (
        expression(f"{where}.{key}", keys.get(key, "")) for key in ("offset", "swizzle")
    )
    return pb.JobTensorMap(
        start=pb.JobPointer(name=_text(f"{where}.tensor_map", keys["tensor_map"]), offset=offset),
        swizzle=swizzle,
        **{key: expressions(f"{where}.{key}", keys.get(key, ())) for key in lists},
    )


def _encode_table_argument(where: str, keys: Mapping[str, Any], argument: pb.JobArgument) -> None:
    if "tensor_map" in keys:
        argument.tensor_map.CopyFrom(_tensor_map(where, keys))
        return
    check_keys(where, keys, ("buffer", "offset", "null", "raw", "tensor_map"))
    if "buffer" in keys and keys.keys() <= {"buffer", "offset"}:
        argument.buffer.name = _text(f"{where}.buffer", keys["buffer"])
        if "offset" in keys:
            argument.buffer.offset = expression(f"{where}.offset", keys["offset"])
    elif keys.keys() == {"null"} and keys["null"] is True:
        argument.null = True
    elif keys.keys() == {"raw"}:
        raw = keys["raw"]
        try:
            argument.raw = raw if isinstance(raw, bytes) else bytes.fromhex(raw)
        except (TypeError, ValueError):
            raise wrong(f"{where}.raw", raw, "pairs of hex digits") from None
    else:
        raise wrong(where, keys, '{ buffer = "x", offset = 1 }, { null = true } or { raw = "hex" }')


def encode_argument(where: str, value: Any, argument: pb.JobArgument) -> None:
    if isinstance(value, pb.JobArgument):
        argument.CopyFrom(value)
    elif isinstance(value, str):
        argument.expression = value
    elif isinstance(value, float):
        argument.number = value
    elif isinstance(value, int | np.integer | np.bool_):
        if not -(2**63) <= (number := int(value)) < 2**64:
            raise wrong(where, value, "an integer that fits in 64 bits")
        setattr(argument, "integer" if number < 2**63 else "unsigned_integer", number)
    elif isinstance(value, numbers.Real):
        argument.number = float(value)
    elif value is None:
        argument.null = True
    elif isinstance(value, bytes):
        argument.raw = value
    elif isinstance(value, Mapping):
        _encode_table_argument(where, table(where, value), argument)
    else:
        raise wrong(where, value, "a number, a string, or a table with buffer, null or raw")


def _action_of(where: str, keys: Mapping[str, Any]) -> str:
    check_keys(where, keys, _ANY_STEP_KEY)
    actions = [action for action in _STEP_KEYS if action in keys]
    if len(actions) != 1:
        raise InvalidArgumentError(
            f"{where} has {' and '.join(actions) or 'no action'}; expected one of launch, fill, "
            "copy and set"
        )
    needed, more = _STEP_KEYS[actions[0]]
    for key in keys:
        if key not in (*actions, *needed, *more):
            raise InvalidArgumentError(
                f"{where} has {key}, but a {actions[0]} takes {', '.join((*needed, *more))}",
                subject=key,
            )
    for key in needed:
        if key not in keys:
            raise InvalidArgumentError(f"{where} is a {actions[0]}, which needs {key}", subject=key)
    return actions[0]


def encode_step(where: str, given: Any, step: pb.JobStep) -> None:
    keys = table(where, given)
    action = _action_of(where, keys)
    for key, value in keys.items():
        place = f"{where}'s {key}"
        if key in (action, "to"):
            setattr(step, key, _text(place, value))
        elif key in ("grid", "block", "cluster"):
            getattr(step, key).extend(expressions(place, value))
        elif key in ("shared", "count"):
            setattr(step, key, expression(place, value))
        elif key == "value":
            encode_argument(place, value, step.value)
        elif not isinstance(value, list | tuple):
            raise wrong(place, value, "a list")
        else:
            for number, item in enumerate(value, 1):
                encode_argument(f"{where}'s argument {number}", item, step.args.add())
