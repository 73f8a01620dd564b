"""A kernel that is launched in this process, and a launch of it."""

import dataclasses
import functools
import math
import operator
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kiln._arrays.adopt import is_a
from kiln._arrays.array import Array
from kiln._arrays.cuda import CudaArray
from kiln._errors import Error
from kiln._jobs.aliasing import Use
from kiln._jobs.arguments import Immediate, TensorMap, argument_of, with_spans
from kiln._jobs.kernel import Kernel, Launch
from kiln._jobs.module import Module
from kiln._jobs.packing import Packed
from kiln._jobs.pointers import plain_array
from kiln._jobs.variables import Pointing
from kiln._jobs.views import Span
from kiln._launch.deduction import instance_for
from kiln._launch.launcher import new_owner
from kiln._launch.libraries import Library, common_gpu, gpu_of
from kiln._launch.native import Depends, Recipe, Table, Winners, native
from kiln._reporting import announce_plan
from kiln._results import BenchResult, TemplateSignature
from kiln._tuning.results import TuneResult
from kiln.v1 import kiln_pb2 as pb

# With any other, the launch is the worker's.
_OPTIONS = ("config", "untuned", "cluster", "unchecked", "strided")


class Plans:
    """What a module's kernels share. It holds none of them, so that the module is in no cycle."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.owner = new_owner()
        self._tables: dict[tuple[str, str], tuple[Table, Depends | None]] = {}
        self._has_winners: tuple[int, bool] = (-1, False)
        if launcher := native():
            weakref.finalize(self, launcher.release, self.owner).atexit = False

    @classmethod
    def of(cls, module: Module) -> "Plans":
        """The same for as long as they are in use."""
        plans = vars(module).get("_launcher", lambda: None)() or cls(module)
        vars(module)["_launcher"] = weakref.ref(plans)
        return plans

    def table(self, kernel: str, options: str = "") -> Table | None:
        if (kernel, options) not in self._tables and (module := native()):
            self._tables.setdefault((kernel, options), (module.Table(), None))
        return self._tables[kernel, options][0] if self._tables else None

    def forget(self) -> None:
        for table, depends in list(self._tables.values()):
            table.reset(depends or Depends.ON_TYPES)

    def has_winners(self) -> bool:
        if self.module._tune and self._has_winners[0] != Winners.era:
            era, request = Winners.era, pb.ListWinnersRequest(program=self.module.source.name)
            listed = self.module._session.call("ListWinners", request, pb.ListWinnersResponse)
            self._has_winners = era, bool(listed.winners)
        return self._has_winners[1]

    def expect(self, kernel: str, options: str, depends: Depends) -> None:
        table, before = self._tables[kernel, options]
        if depends != before:
            table.reset(depends)
            self._tables[kernel, options] = table, depends


class InProcessKernel(Kernel):
    """A kernel, or a template whose instance is chosen by each launch's arrays."""

    def __init__(
        self,
        plans: Plans,
        name: str,
        checked: Kernel | None,
        signatures: Sequence[TemplateSignature],
    ) -> None:
        if checked:
            super().__init__(plans.module, name, checked._overloads)
        self.name = name
        self._plans = plans
        self._checked = checked
        self._signatures = signatures
        table = plans.table(name)
        self._launch = table.launch if table else lambda _shape, _arguments: None

    def __getitem__(self, shape: Any) -> Launch:
        return InProcessLaunch(self, shape)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._instance(args)(*args, **kwargs)

    def _instance(self, arguments: Sequence[Any]) -> Kernel:
        module = self._plans.module
        return (
            self._checked
            or module[instance_for(self.name, self._signatures, arguments, module.source)]
        )

    def __reduce__(self) -> tuple[Any, ...]:
        from kiln._launch.module import InProcessModule

        return operator.getitem, (InProcessModule.around(self._plans.module), self.name)

    def __str__(self) -> str:
        return str(self._checked or (self.name if "<" in self.name else f"{self.name}<...>"))


def _plain_extents(extents: Any) -> Any:
    if isinstance(extents, str):
        return extents
    if hasattr(extents, "__index__") and not getattr(extents, "ndim", 0):
        return operator.index(extents)
    return tuple(map(_plain_extents, extents))


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value


def _writable(value: Any) -> Any:
    """On a GPU, a kernel writes to a tensor that requires grad as to any other."""
    if type(value) in (list, tuple):
        return type(value)(map(_writable, value))
    if isinstance(value, TensorMap):
        return dataclasses.replace(value, array=_writable(value.array))
    return value.data if is_a(value, "torch", "Tensor") and value.requires_grad else value


def _with_addresses(packed: Packed) -> bytes | None:
    """None if it points to an array that is not on a GPU."""
    for offset, use in packed.pointers.items():
        if not isinstance(use.operand, CudaArray):
            return None
        address = use.operand.pointer + use.offset * use.operand.layout.dtype.carrier.itemsize
        packed.raw[offset : offset + 8] = address.to_bytes(8, "little")
    return bytes(packed.raw)


class InProcessLaunch(Launch):
    """A kernel with its grid, block and shared bytes. Call it with the kernel's arguments."""

    def __init__(self, kernel: InProcessKernel, shape: Any) -> None:
        self._of = kernel
        self._shape = shape

    def __call__(self, *args: Any, **options: Any) -> Any:
        """Enqueues the kernel on the current stream, and gives None.

        Arrays on the host go to the connection's device, as does a launch with an expectation or a
        time limit, which gives its report.

        Args:
            options: As for a module that is not in this process.
        """
        if options or not self._of._launch(self._shape, args):
            return self._unusual(args, options)
        return None

    def _checked(self, args: Sequence[Any]) -> Launch:
        return self._of._instance(args)[self._shape]

    def _unusual(self, args: tuple[Any, ...], options: Mapping[str, Any]) -> Any:
        checked = self._checked(args)
        ordinary = all(key in _OPTIONS for key in options)
        gpu = common_gpu(_leaves(args)) if ordinary else None
        if gpu and self._launch_here(checked, args, options, gpu):
            return None
        report = checked(*map(_writable, args), **options)
        return None if ordinary else report

    def _launch_here(
        self,
        checked: Launch,
        args: tuple[Any, ...],
        options: Mapping[str, Any],
        gpu: tuple[Library, int],
    ) -> bool:
        """False if one of the arrays is not on the GPU, or only a worker can make an argument."""
        plans, parameters = self._of._plans, checked._kernel._parameters_for(args)
        if any(isinstance(one, Pointing) for one in plans.module._variables.settings.values()):
            return False
        known = [
            parameters[place] if place < len(parameters) else None for place in range(len(args))
        ]
        given = {
            (parameter and parameter.name) or f"argument{place + 1}": value
            for place, (value, parameter) in enumerate(zip(args, known, strict=True))
        }
        values = with_spans(given, known, plans.module._integers, options.get("strided"))
        plain, planned, written, copies, inner = [], [], [], [], list[Use]()
        for place, ((name, value), parameter) in enumerate(zip(values.items(), known, strict=True)):
            array = value.memory[value.start :] if isinstance(value, Span) else value
            if (own := gpu_of(array)) and (parameter is None or parameter.pointer):
                plain.append(own[0].plain(name, array := plain_array(array), gpu[1]))
                planned.append(value if isinstance(value, Span) else plain[-1])
                if parameter and not parameter.read_only:
                    written.append(place)
                    if own[0].address(plain[-1]) != own[0].address(array) and not own[
                        0
                    ].is_broadcast(array):
                        copies.append((own[0], array, plain[-1]))
                continue
            argument = argument_of(name, _writable(value), parameter)
            if isinstance(argument, Packed) and (raw := _with_addresses(argument)):
                inner += argument.pointers.values()
                argument = raw
            if not isinstance(argument, Immediate):
                return False
            plain.append(argument)
            planned.append(_writable(value))
        # The table learns the stream from an array. A kernel takes no more arguments than it has.
        spelt = repr(sorted(options.items())) if options else ""
        if not common_gpu(plain):
            if not inner:
                return False
            plain.append(gpu[0].empty(gpu[1], (0,), gpu[0].own_dtype("uint8")))
            spelt += " with no array"

        table, shape = plans.table(self._of.name, spelt), _plain_extents(self._shape)
        assert table
        if not table.launch(shape, tuple(plain)):
            if plans.module._variables_of(checked._kernel.name):
                plans.module._variables.move_to_gpu(gpu[1], plans.owner)
            recipe = self._recipe(checked, tuple(planned), options, spelt, tuple(written))
            if not table.launch(shape, tuple(plain), recipe):
                raise Error(f"{checked!r} was prepared, but its arguments could not be passed")
        for library, array, copy in copies:
            library.assign(array, copy)
        for use in inner:
            if isinstance(use.operand, Array) and use.operand.commit:
                use.operand.commit()
        return True

    def _recipe(
        self,
        checked: Launch,
        args: tuple[Any, ...],
        options: Mapping[str, Any],
        spelt: str,
        written: tuple[int, ...],
    ) -> Recipe:
        """As the very job that `tune` would make, so that its winner is found."""
        plans = self._of._plans
        launch = checked._read(args, {"strided": False})
        request = pb.PrepareRequest(call=checked._call_of(launch, options, {}, {}).outline)
        tuned = (
            not (request.call.untuned or request.call.config or request.call.config_texts)
            and plans.has_winners()
        )
        request.call.untuned = not tuned
        sized = plans.module._restrict or options.get("cluster") is not None
        plans.expect(
            self._of.name, spelt, Depends.ON_ALL_NUMBERS if tuned else Depends(bool(sized))
        )
        for buffer in launch.buffers:
            if isinstance(buffer.operand, Array):
                request.alignments[buffer.name] = math.gcd(buffer.operand.address() or 0, 16)
        session = plans.module._session
        ask = functools.partial(session.prepare, timeout=plans.module._timeout)
        hear = functools.partial(announce_plan, session)
        return Recipe(request.SerializeToString(), {}, {}, plans.owner, ask, hear, written)

    def bench(self, *args: Any, **options: Any) -> BenchResult:
        return self._checked(args).bench(*args, **options)

    def tune(self, *args: Any, **options: Any) -> TuneResult:
        return self._checked(args).tune(*args, **options)

    def job(self, *args: Any, **options: Any) -> Any:
        return self._checked(args).job(*args, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem, (self._of, self._shape)

    def __repr__(self) -> str:
        return f"<kiln.Launch of {self._of} with {self._shape}, in this process>"
