"""Makes the job of one launch from its arguments."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from kiln._errors import InvalidArgumentError, unknown_name
from kiln._expectation import ExpectedOp
from kiln._jobs.aliasing import Buffer, Use, share_buffers
from kiln._jobs.arguments import Argument, Mapped, Sampled, Table, argument_of, uses_in, with_spans
from kiln._jobs.job import Job
from kiln._jobs.packing import Packed
from kiln._jobs.pointers import plain_array
from kiln._jobs.texture import encode_texture
from kiln._jobs.variables import Pointing, bytes_of
from kiln._operand import Operand, layout_of, operand_of
from kiln._results import KernelParameter
from kiln.v1 import kiln_pb2 as pb

if TYPE_CHECKING:
    from kiln._jobs.module import Module

# These mean something else in a job's expressions.
_RESERVED = ("sm_count", "nullptr", "ceil_div", "min", "max")


class LaunchJob:
    """A launch's arguments, read.

    Attributes:
        values: Those given, by name, with a Span for each view that the kernel sees as it lies.
        arguments: What they mean.
        buffers: Those of its arrays, and of the arrays in the module's constants.
    """

    def __init__(
        self, module: "Module", known: Sequence[KernelParameter], args: Sequence[Any], strided: Any
    ) -> None:
        self._module = module
        self._taken = {*_RESERVED, *module._default_source.defines}
        parameters = [known[index] if index < len(known) else None for index in range(len(args))]
        given = {
            self.new_name((parameter and parameter.name) or f"argument{index + 1}"): value
            for index, (value, parameter) in enumerate(zip(args, parameters, strict=True))
        }
        self.values = with_spans(given, parameters, module._integers, strided)
        self.arguments: dict[str, Argument] = {
            name: argument_of(name, value, parameter)
            for (name, value), parameter in zip(self.values.items(), parameters, strict=True)
        }
        self._settings: dict[str, Argument] = {
            name: value.packed() if isinstance(value, Pointing) else value
            for name, value in module._variables.settings.items()
        }
        everything = (*self._settings.values(), *self.arguments.values())
        self.buffers = share_buffers([use for one in everything for use in uses_in(one)])
        for buffer in self.buffers:
            if buffer.name not in self.arguments:
                buffer.name = self.new_name(buffer.name)
        self._homes = {use: buffer.name for buffer in self.buffers for use in buffer.uses}

    def new_name(self, wanted: str) -> str:
        name = (
            wanted
            if wanted.isidentifier()
            else re.sub(r"\W+", "_", wanted, flags=re.ASCII).strip("_")
        )
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    @property
    def inputs(self) -> dict[str, Operand]:
        return {buffer.name: buffer.operand for buffer in self.buffers}

    def _pointer(self, use: Use) -> pb.JobPointer:
        return pb.JobPointer(name=self._homes[use], offset=str(use.offset or ""))

    def _encoded(self, name: str, argument: Argument, declarations: dict[str, Any]) -> Any:
        if isinstance(argument, Use):
            return pb.JobArgument(buffer=self._pointer(argument))
        if isinstance(argument, Packed):
            pointers = {offset: self._pointer(use) for offset, use in argument.pointers.items()}
            return pb.JobArgument(raw=bytes(argument.raw), pointers=pointers)
        if isinstance(argument, Table):
            declarations[name] = pb.JobBuffer(
                contents=self._encoded(name, argument.contents, {}), dtype=pb.UINT8
            )
            return {"buffer": name}
        if isinstance(argument, Mapped):
            use, given = argument.use, argument.tensor_map
            start = {"tensor_map": self._homes[use], "offset": use.offset}
            shape = layout_of(use.operand).shape
            return {**start, "shape": shape, "box": given.box, "swizzle": given.swizzle}
        if isinstance(argument, Sampled):
            buffer = next(one for one in self.buffers if argument.use in one.uses)
            if (
                argument.use.offset
                or layout_of(buffer.operand) != layout_of(argument.use.operand)
                or buffer.writable
            ):
                raise InvalidArgumentError(
                    f"the texture {name} overlaps an array that may be written; pass a copy",
                    subject=name,
                )
            texture = encode_texture(name, argument.texture, self._module.source)
            texture.buffer = buffer.name
            buffer.misalignment = 0
            return pb.JobArgument(texture=texture)
        return argument

    def job(
        self, step: dict[str, Any], unchecked: Any, declared: bool, more: Mapping[str, pb.JobBuffer]
    ) -> Job:
        """`declared` ties the buffers to these shapes and dtypes, as the grid is tied."""
        module = self._module
        declarations: dict[str, Any] = {}
        sets = [
            {"set": name, "value": self._encoded(name, one, {})}
            for name, one in self._settings.items()
        ]
        passed = [self._encoded(name, one, declarations) for name, one in self.arguments.items()]
        for buffer in self.buffers:
            shape, dtype = layout_of(buffer.operand)
            whole = buffer.misalignment % dtype.carrier.itemsize == 0
            declarations[buffer.name] = pb.JobBuffer(
                output=buffer.writable,
                misalignment=buffer.misalignment * whole,
                shape=map(str, shape if declared else ()),
                dtype=dtype.wire if declared else None,
            )
        # Expressions see the integer arguments, by their parameters' names.
        texts = [*step["grid"], *step["block"], step["shared"], *step.get("cluster", ())]
        named = set(re.findall(r"[A-Za-z_]\w*", " ".join([*texts, *module._restrict])))
        job = Job(
            module.source,
            sizes={
                n: int(a) for n, a in self.arguments.items() if n in named and isinstance(a, int)
            },
            tune=module._tune,
            restrict=module._restrict,
            buffers=declarations | dict(more),
            step=[*sets, {**step, "args": passed}],
            unchecked=unchecked,
        )
        module._mark(job._message.source)
        return job

    def _expected_in(self, name: str) -> tuple[Buffer, Use]:
        """The buffer that a parameter's array is."""
        for buffer in self.buffers:
            for use in buffer.uses:
                if use.name != name:
                    continue
                if not buffer.writable:
                    raise InvalidArgumentError(
                        f"{name} is expected to hold a result, but it is a pointer to const or an "
                        "array that cannot be written",
                        subject=name,
                    )
                if (use.offset and not use.span) or layout_of(use.operand).nbytes != layout_of(
                    buffer.operand
                ).nbytes:
                    raise InvalidArgumentError(
                        f"{name} is only part of a buffer, so it cannot be given an expectation; "
                        "compare it after the launch",
                        subject=name,
                    )
                return buffer, use
        written = [use.name for buffer in self.buffers for use in buffer.uses if use.writable]
        raise unknown_name("the launch writes to no array", name, written)

    def in_terms_of_buffers(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Expectations name parameters, of which several may be one buffer."""
        renamed, expected, op = dict(options), options.get("expect"), options.get("expect_op")
        written = [buffer.uses for buffer in self.buffers if buffer.writable]
        if expected is not None and not isinstance(expected, Mapping):
            renamed["expect"] = plain_array(expected)
            if len(written) == 1 and len(written[0]) == 1:
                expected = {written[0][0].name: expected}
        if isinstance(expected, Mapping):
            places = [(*self._expected_in(name), one) for name, one in expected.items()]
            renamed["expect"] = {buffer.name: _as_it_lies(use, one) for buffer, use, one in places}
            if len(renamed["expect"]) < len(expected):
                raise InvalidArgumentError("expect names the same array twice", subject="expect")
        if op is not None and (spans := [use.name for use in self._homes if use.span]):
            raise InvalidArgumentError(
                f"the kernel sees {spans[0]} as it lies in memory, which an op cannot; "
                "give expect in place of expect_op",
                subject="expect_op",
            )
        if isinstance(op, ExpectedOp) and op.output:
            renamed["expect_op"] = dataclasses.replace(
                op, output=self._expected_in(op.output)[0].name
            )
        return renamed

    def packed_views(self) -> list[str]:
        return [use.name for use in self._homes if use.is_repacked]


def _on_the_host(operand: Operand) -> Any:
    shape, dtype = layout_of(operand)
    elements = np.frombuffer(bytes_of(operand), dtype.carrier).reshape(shape)
    return (
        (elements.astype(np.uint32) << 16).view(np.float32)
        if dtype.name == "bfloat16"
        else elements
    )


def _as_it_lies(use: Use, expected: Any) -> Any:
    """What is expected of a view's whole span, whose other elements must stay as they are."""
    expected = plain_array(
        np.asarray(expected)
        if isinstance(expected, list | tuple) and np.iscomplexobj(expected)
        else expected
    )
    if not use.span:
        return expected
    wanted, memory = (
        _on_the_host(operand_of(f"the expected {use.name}", expected)),
        _on_the_host(use.operand),
    )
    memory = memory.astype(np.result_type(memory, wanted))
    strides = (*(step * memory.strides[0] for step in use.span.strides), *memory.strides[1:])
    view = np.lib.stride_tricks.as_strided(
        memory[use.span.start :], (*use.span.shape, *memory.shape[1:]), strides
    )
    if wanted.size != view.size or (
        wanted.ndim > 1 and np.squeeze(wanted).shape != np.squeeze(view).shape
    ):
        raise InvalidArgumentError(
            f"{use.name} has shape {list(view.shape)}, but what is expected of it has "
            f"shape {list(wanted.shape)}",
            subject=use.name,
        )
    view[...] = wanted.reshape(view.shape)
    return memory
