"""A module's kernel, and a launch of it, which is a job of one step made for its arguments."""

import contextlib
import dataclasses
import operator
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from kiln._arrays.array import Array, HostArray
from kiln._arrays.libraries import NumPy, numpy_dtype
from kiln._call import Call
from kiln._errors import InvalidArgumentError, KernelFaultError, unknown_name, warn
from kiln._expectation import EXPECT_OPTIONS
from kiln._jobs.arguments import suits
from kiln._jobs.encoding import expression, expressions
from kiln._jobs.job import Job
from kiln._jobs.launch_job import LaunchJob
from kiln._jobs.signature import JobSignature, keyword_for
from kiln._jobs.variables import bytes_of, holder_of
from kiln._operand import Operand
from kiln._reporting import judged
from kiln._results import (
    BenchResult,
    DeviceVariable,
    DTypeName,
    KernelParameter,
    KernelResources,
    Report,
    decode,
)
from kiln._signature import TUNE_SETTINGS
from kiln._source import compile_on, wrong
from kiln._tuning.results import TuneResult
from kiln._tuning.sweep import Sweep
from kiln.v1 import kiln_pb2 as pb

if TYPE_CHECKING:
    from kiln._jobs.module import Module

_JOB_OPTIONS = ("cluster", "unchecked", "strided")
_COMMON_OPTIONS = (*EXPECT_OPTIONS, "config", "timeout", "kernel_time", *_JOB_OPTIONS)
_CALL_OPTIONS = (*_COMMON_OPTIONS, "untuned")
_TUNE_OPTIONS = (*_COMMON_OPTIONS, *TUNE_SETTINGS)


class Kernel:
    """One kernel of a `Module`. `kernel[grid, block](...)` launches it.

    Attributes:
        name: Its name, with its namespaces and template arguments.
        parameters: Each has `name`, `type`, `pointer`, `read_only`, `dtype` and `bytes`.
        resources: The registers and memory that it uses on a GPU. With overloads, both of these
            describe the first.
    """

    def __init__(self, module: "Module", name: str, overloads: list[KernelResources]) -> None:
        self._module = module
        self._overloads = overloads
        self.name = name
        self.parameters = overloads[0].parameters
        self.resources = overloads[0]

    def _parameters_for(self, args: Sequence[Any]) -> Sequence[KernelParameter]:
        """The server chooses among overloads, so only what they agree on can be relied on."""
        fitting = [one.parameters for one in self._overloads if len(one.parameters) == len(args)]
        if len(fitting) > 1:
            fitting = [one for one in fitting if suits(args, one)] or fitting
        if len(fitting) < 2:
            return fitting[0] if fitting else self.parameters
        return [
            dataclasses.replace(
                each[0],
                pointer=any(one.pointer for one in each),
                read_only=all(one.read_only for one in each),
                dtype=each[0].dtype if len({one.dtype for one in each}) == 1 else DTypeName(""),
            )
            for each in zip(*fitting, strict=True)
        ]

    def __getitem__(self, shape: Any) -> "Launch":
        if not isinstance(shape, tuple) or len(shape) not in (2, 3):
            raise InvalidArgumentError(
                f"{self.name} is indexed with {shape!r:.80}; expected [grid, block] or "
                "[grid, block, shared bytes], where grid and block are integers or tuples"
            )
        return Launch(self, *shape)

    def __call__(self, *_args: Any, **_kwargs: Any) -> NoReturn:
        names = ", ".join(parameter.name or "..." for parameter in self.parameters)
        short = f".{self.name}" if self.name.isidentifier() else f"[{self.name!r}]"
        raise InvalidArgumentError(
            f"{self.name} is a kernel, so it needs a grid and a block: "
            f"module{short}[grid, block]({names})"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem, (self._module, self.name)

    # Indexing with 0, 1, 2... would otherwise pass for iteration.
    __iter__ = None

    def __str__(self) -> str:
        lists = (", ".join(map(str, one.parameters)) for one in self._overloads)
        return " or ".join(f"{self.name}({parameters})" for parameters in lists)

    def __repr__(self) -> str:
        return f"<kiln.Kernel {self}>"


def _extents(name: str, given: Any) -> list[str]:
    items = given if isinstance(given, tuple | list) else (given,)
    if any(isinstance(item, float) for item in items):
        raise wrong(name, given, "integers; round up with (n + block - 1) // block")
    extents = expressions(name, given)
    if not 1 <= len(extents) <= 3:
        raise wrong(name, given, "one to three integers")
    return extents


def _public(operand: Operand) -> Any:
    """The operand as an array of its own library's, where it has one."""
    if isinstance(operand, Array) and hasattr(operand.owner, "shape"):
        return operand.owner
    if isinstance(operand, HostArray):
        return operand.view.view(numpy_dtype(operand.layout.dtype))
    return operand


class Launch:
    """A kernel with its grid, block and shared bytes. Call it with the kernel's arguments."""

    def __init__(self, kernel: Kernel, grid: Any, block: Any, shared: Any = 0) -> None:
        self._kernel = kernel
        self._module = kernel._module
        self._step: dict[str, Any] = {
            "launch": kernel.name,
            "grid": _extents("grid", grid),
            "block": _extents("block", block),
            "shared": expression("shared bytes", shared),
        }

    def __call__(self, *args: Any, **options: Any) -> Report:
        """Runs the kernel, and updates the arrays that it got for pointers to non-const.

        Args:
            options: `expect`, `expect_op`, `rtol`, `atol`, `config`, `untuned`, `timeout`,
                `kernel_time`, `unchecked`, `strided` and `cluster`.

        Raises:
            MismatchError: If something was expected, and the arrays now hold something else.
        """
        variables = self._module._variables
        with (
            variables.lock
            if self._module._variables_of(self._kernel.name)
            else contextlib.nullcontext()
        ):
            call, launch = self._call(args, options, changes_variables=True)
            targets = {one.name: one.operand for one in launch.buffers if one.writable}
            try:
                outputs, message = call.run_into(targets, NumPy())
            except KernelFaultError as error:
                if views := launch.packed_views():
                    error.args = (
                        f"{error}. The strided {views[0]} was packed; if the kernel walks it by "
                        "its strides, pass strided=True",
                    )
                raise
            holders = call.outline.job.buffers
            variables.keep(
                {
                    holders[name].variable: bytes_of(one)
                    for name, one in outputs.items()
                    if holders[name].variable
                }
            )
        report = decode(Report, message)
        for buffer in launch.buffers:
            if buffer.name in report.changed_inputs and (refusal := buffer.uses[0].refusal):
                warn(f"what the kernel wrote is lost: {refusal}")
        return judged(report)

    def bench(
        self,
        *args: Any,
        samples: int = 0,
        warm_l2: bool = False,
        profile: bool = False,
        **options: Any,
    ) -> BenchResult:
        """Times the launch as `Connection.bench` does. The arrays are left as they are."""
        return self._call(args, options)[0].bench(samples, warm_l2, profile)

    def tune(self, *args: Any, **options: Any) -> TuneResult:
        """Tunes the parameters that `load_inline` was given, as `Connection.tune` does.

        The arrays are left as they are. Later launches with the same shapes and numbers use the
        winner.
        """
        if not self._module._tune:
            raise InvalidArgumentError(
                "the module has no tuning parameters; list their values, as in "
                'load_inline(source, tune={"BLOCK": [256, 128]})',
                subject="tune",
            )
        sweep = Sweep(**{key: options.pop(key) for key in TUNE_SETTINGS if key in options})
        return sweep.run(self._call(args, options, tuning=True)[0])

    def job(self, *args: Any, **options: Any) -> tuple[Job, dict[str, Any]]:
        """The launch as a job and its inputs, for `k.run(job, **inputs)`.

        Args:
            options: `unchecked`, `strided` and `cluster`.
        """
        self._check(options, _JOB_OPTIONS)
        launch = self._read(args, options)
        holders = {
            launch.new_name(name): pb.JobBuffer(variable=name, contents=pb.JobArgument(raw=value))
            for name, value in self._module._variables.current().items()
        }
        job = self._job(launch, options, holders, declared=True)
        return job, {keyword_for(name): _public(one) for name, one in launch.inputs.items()}

    def _check(self, options: Mapping[str, Any], known: tuple[str, ...]) -> None:
        for key in options:
            if key in known:
                continue
            if any(key == parameter.name for parameter in self._kernel.parameters):
                raise InvalidArgumentError(
                    f"{key} is given by name; {self._kernel} takes its arguments by position",
                    subject=key,
                )
            raise unknown_name("a launch has no keyword", key, known)

    def _read(self, args: Sequence[Any], options: Mapping[str, Any]) -> LaunchJob:
        parameters = self._kernel._parameters_for(args)
        return LaunchJob(self._module, parameters, args, options.get("strided"))

    def _job(
        self,
        launch: LaunchJob,
        options: Mapping[str, Any],
        holders: Mapping[str, pb.JobBuffer],
        declared: bool = False,
    ) -> Job:
        step = dict(self._step)
        if options.get("cluster") is not None:
            step["cluster"] = _extents("cluster", options["cluster"])
        return launch.job(step, options.get("unchecked", False), declared, holders)

    def _call_of(
        self,
        launch: LaunchJob,
        options: Mapping[str, Any],
        holders: Mapping[str, pb.JobBuffer],
        values: Mapping[str, Any],
        tuning: bool = False,
    ) -> Call:
        job = self._job(launch, options, holders)
        signature, inputs = JobSignature(job._message, job.buffers), {**launch.inputs, **values}
        return Call(
            self._module._session, signature, inputs, launch.in_terms_of_buffers(options), tuning
        )

    def _variables(self, launch: LaunchJob, options: Mapping[str, Any]) -> Sequence[DeviceVariable]:
        """Those of the image that will run. A configuration may have others, or other sizes."""
        module = self._module
        if not (variables := module._variables_of(self._kernel.name)) or not module._tune:
            return variables
        chosen = {key: one for key, one in options.items() if key not in EXPECT_OPTIONS}
        request = pb.CompileRequest(
            call=self._call_of(launch, chosen, {}, {}).outline, arch=module._target_arch()
        )
        return compile_on(module._session, request, module._timeout).images[0].variables

    def _call(
        self,
        args: Sequence[Any],
        options: Mapping[str, Any],
        tuning: bool = False,
        changes_variables: bool = False,
    ) -> tuple[Call, LaunchJob]:
        self._check(options, _TUNE_OPTIONS if tuning else _CALL_OPTIONS)
        launch, known = self._read(args, options), self._module._variables.current()
        variables = (
            self._variables(launch, options)
            if changes_variables
            else self._module._variables_of(self._kernel.name)
        )
        holders, values = {}, {}
        for variable in variables:
            output = changes_variables and variable.changes
            if variable.name in known:
                name = launch.new_name(variable.name)
                holders[name] = pb.JobBuffer(variable=variable.name, output=output)
                values[name] = np.frombuffer(
                    known[variable.name].ljust(variable.bytes, b"\0"), np.uint8
                )
            elif output:
                holders[launch.new_name(variable.name)] = holder_of(variable, output)
        return self._call_of(launch, options, holders, values, tuning), launch

    def __reduce__(self) -> tuple[Any, ...]:
        shape = tuple(self._step["grid"]), tuple(self._step["block"]), self._step["shared"]
        return operator.getitem, (self._kernel, shape)

    def __repr__(self) -> str:
        grid, block = (", ".join(self._step[key]) for key in ("grid", "block"))
        return f"<kiln.Launch of {self._kernel} on grid ({grid}), block ({block})>"
