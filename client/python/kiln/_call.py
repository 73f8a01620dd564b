"""One call of an op or a job: from Python arguments to a request, and from there to outputs."""

import hashlib
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np

from kiln._arrays.array import Array, Library
from kiln._arrays.cuda import CudaArray
from kiln._arrays.libraries import NumPy
from kiln._errors import Error, InvalidArgumentError, unknown_name
from kiln._expectation import encode_expectation
from kiln._jobs.encoding import flag
from kiln._launch.native import raise_reported
from kiln._link.exchange import Answer
from kiln._link.stream import Reply
from kiln._operand import Operand, layout_of, operand_of, overlap, same_place
from kiln._placement import Placement
from kiln._reporting import announce, judged, show_printed
from kiln._results import BenchResult, decode
from kiln._session import Session, check_seconds
from kiln._signature import encode_attribute
from kiln._source import listed
from kiln._spec import DTYPES, Layout, Spec, unsigned
from kiln._tensor import Tensor, check_fit
from kiln._transfer import Transfer, set_storage
from kiln.v1 import kiln_pb2 as pb

_Result = TypeVar("_Result")

_PLANS_TO_KEEP = 1024
# The most that a call holds twice, so that losing the server cannot leave an input half written.
_HELD_BACK_BYTES = 256 << 20


class Program(Protocol):
    """What a call must know of an op or a job."""

    input_names: list[str]
    output_names: list[str]

    def request(self) -> pb.RunRequest:
        """A new request that names it."""

    def main_output(self, option: str) -> str:
        """The output that is meant when `option` is one array and not a dict."""


class Call:
    def __init__(
        self,
        session: Session,
        program: Program,
        arguments: Mapping[str, Any],
        options: Mapping[str, Any],
        tuning: bool = False,
    ) -> None:
        session.keeper.check()
        self._session = session
        self._program = program
        self._options = options
        self._inputs: dict[str, Operand] = {}
        self._expected: dict[str, Operand] = {}
        self._specs: list[str] = []
        # The request without any tensor's elements.
        self.outline = outline = program.request()
        for name, value in arguments.items():
            if name not in program.input_names:
                encode_attribute(name, value, outline.attributes[name])
            elif isinstance(value, Spec):
                Layout(value.shape, DTYPES[value.dtype]).describe(outline.inputs[name])
                self._specs.append(name)
            else:
                operand = operand_of(name, value)
                layout_of(operand).describe(outline.inputs[name])
                self._inputs[name] = operand
        if options:
            self._encode_options(tuning)

    def _encode_options(self, tuning: bool) -> None:
        extras, config = self._options.get("extra_outputs"), self._options.get("config")
        try:
            self.outline.extra_outputs.extend(listed(extras or ()))
        except TypeError:
            raise InvalidArgumentError(f"extra_outputs is {extras!r}; expected names") from None
        try:
            for name, value in (config or {}).items():
                tunables = self.outline.job.tune
                if name in tunables and tunables[name].texts:
                    self.outline.config_texts[name] = str(value)
                else:
                    self.outline.config[name] = operator.index(value)
        except (AttributeError, TypeError, ValueError):
            raise InvalidArgumentError(f"config is {config!r}; expected integers by name") from None
        kernel_time = self._options.get("kernel_time")
        check_seconds("kernel_time", kernel_time)
        self.outline.kernel_time_seconds = kernel_time or 0
        self.outline.untuned = flag("untuned", self._options.get("untuned", False))
        main_output = self._program.main_output
        self._expected = encode_expectation(self._options, main_output, self.outline, tuning)

    def plan(self) -> dict[str, Layout]:
        plans, key = self._session.plans, self.outline.SerializeToString(deterministic=True)
        if self.outline.HasField("job"):
            key = hashlib.blake2b(key).digest()
        if (known := plans.get(key)) is None:
            request = pb.WorkspaceRequest(plan=pb.PlanRequest(call=self.outline))
            answer = self._session.perform(
                lambda transfer: transfer.exchange.ask(request), self._options.get("timeout")
            )
            outputs = answer.response.plan.outputs
            known = {name: Layout.of(outputs[name]) for name in self._in_order(outputs)}
            if len(plans) >= _PLANS_TO_KEEP:
                plans.clear()
            plans[key] = known
        return known

    def bench(self, samples: int, warm_l2: bool, profile: bool) -> BenchResult:
        settings = pb.BenchRequest(
            samples=unsigned("samples", samples, 32), warm_l2=warm_l2, profile=profile
        )

        def work(transfer: Transfer) -> Answer:
            request = pb.WorkspaceRequest(bench=settings)
            request.bench.call.CopyFrom(self.outline)
            return self._send(transfer, request, request.bench.call, {})

        self.get_ready({})
        response = self.perform(work).response.bench
        announce(self._session, response.report)
        return judged(decode(BenchResult, response, response.report))

    def run(self) -> tuple[dict[str, Any], pb.RunReport]:
        library = self._output_library()
        given = self._given_destinations()
        targets = {name: operand_of("out", out, as_destination=True) for name, out in given.items()}
        if targets or (library and library.on_gpu):
            self._complete_targets(targets, library)
        made, report = self.run_into(targets, library)
        outputs = {}
        for name, output in made.items():
            if name in given:
                outputs[name] = given[name]
            elif isinstance(output, Tensor):
                outputs[name] = output
            else:
                outputs[name] = output.library.deliver(output)
        return outputs, report

    def run_into(
        self, targets: Mapping[str, Operand], library: Library | None
    ) -> tuple[dict[str, Operand], pb.RunReport]:
        """Fills targets that are known to fit. `library` makes the other outputs."""
        self.get_ready(targets)
        made, report = self.perform(lambda transfer: self._run(transfer, targets, library))
        for target in targets.values():
            if isinstance(target, Array) and target.commit:
                target.commit()
        announce(self._session, report)
        return made, report

    def perform(self, work: Callable[[Transfer], _Result]) -> _Result:
        try:
            return self._session.perform(work, self._options.get("timeout"))
        except Error as error:
            show_printed(error.printed)
            raise

    def _in_order(self, outputs: Mapping[str, pb.Tensor]) -> list[str]:
        return [name for name in self._program.output_names if name in outputs]

    def _output_library(self) -> Library | None:
        """None if the outputs are to stay on the device."""
        libraries = [one.library for one in self._inputs.values() if isinstance(one, Array)]
        resident = self._options.get("resident")
        if resident or (resident is None and len(libraries) < len(self._inputs)):
            return None
        return max(libraries, key=operator.attrgetter("rank")) if libraries else NumPy()

    def _given_destinations(self) -> Mapping[str, Any]:
        out = self._options.get("out")
        if out is None:
            return {}
        return out if isinstance(out, Mapping) else {self._program.main_output("out"): out}

    def _complete_targets(self, targets: dict[str, Operand], library: Library | None) -> None:
        """Checks the caller's destinations, and adds those that must be on the caller's GPU."""
        planned = self.plan()
        for name, target in targets.items():
            if name not in planned:
                raise unknown_name("out names no output of this call:", name, planned)
            check_fit("out", layout_of(target), planned[name])
        if library and library.on_gpu:
            for name, layout in planned.items():
                if name not in targets:
                    targets[name] = library.empty(layout)

    def get_ready(self, targets: Mapping[str, Operand]) -> None:
        if self._specs:
            raise InvalidArgumentError(
                f"{self._specs[0]} is a Spec, which has no elements; pass an array, or make one on "
                "the device with randn()",
                subject=self._specs[0],
            )
        # Outputs too: their memory may be in use by kernels queued before it was last freed.
        for operand in (*self._inputs.values(), *self._expected.values(), *targets.values()):
            if isinstance(operand, CudaArray):
                operand.library.synchronise()
                raise_reported(operand.gpu.ordinal)

    def _run(
        self, transfer: Transfer, targets: Mapping[str, Operand], library: Library | None
    ) -> tuple[dict[str, Operand], pb.RunReport]:
        exchange = transfer.exchange
        request = pb.WorkspaceRequest(run=self.outline)
        call = request.run
        in_place = self._add_destinations(transfer, call, targets)
        afterwards = (target for name, target in targets.items() if name not in call.destinations)
        if library is None or any(isinstance(target, Tensor) for target in afterwards):
            call.output_form = pb.RESIDENT
        else:
            share = transfer.chunk_bytes // max(len(self._program.output_names), 1)
            call.max_data_bytes = min(transfer.inline_bytes, share)
        response, handles = self._send(transfer, request, call, targets, in_place)
        exchange.free_temporaries()
        exchange.temporaries.extend(handles.values())
        # A call cannot start afresh once it has changed an input, so such writes come last.
        exchange.repeatable = not in_place
        room = _HELD_BACK_BYTES if targets and self._may_change_replica() else 0
        held_back: list[tuple[Array, Any]] = []

        outputs: dict[str, Operand] = {}
        for name in self._in_order(response.run.outputs):
            tensor = response.run.outputs[name]
            layout = Layout.of(tensor)
            handle = handles[tensor.handle] if tensor.HasField("handle") else None
            output = targets.get(name)
            if output is None and library:
                output = library.empty(layout)
            if output is None:
                assert handle
                output = Tensor(self._session, transfer.keep(handle), layout)
            elif name in call.destinations or not layout.nbytes:
                pass
            elif isinstance(output, Tensor):
                assert handle
                transfer.copy(output._handle_in(exchange, "out"), handle, layout.nbytes)
            elif not handle:
                held_back.append((output, tensor.data))
            elif name not in targets or not self._may_read(output):
                transfer.download(handle, output)
            elif layout.nbytes <= room and not transfer.place_of(output):
                room -= layout.nbytes
                copy = np.empty(layout.nbytes, np.uint8)
                transfer.download(handle, NumPy().adopt(copy))
                held_back.append((output, copy))
            else:
                exchange.repeatable = False
                transfer.download(handle, output)
            outputs[name] = output
        for array, elements in held_back:
            array.whole().write_from(elements, 0)
        return outputs, response.run.report

    def _may_change_replica(self) -> bool:
        channel = self._session.keeper.channel
        return channel.policy.retries > 0 and not channel.target.is_unix

    def _may_read(self, array: Array) -> bool:
        return any(
            isinstance(one, Array) and np.may_share_memory(one.footprint(), array.footprint())
            for one in (*self._inputs.values(), *self._expected.values())
        )

    def _add_destinations(
        self, transfer: Transfer, call: pb.RunRequest, targets: Mapping[str, Operand]
    ) -> list[str]:
        """Lets the server write the targets that it can reach. Gives those changed in place."""
        in_place = []
        for name, target in targets.items():
            own = name in self._inputs and same_place(target, self._inputs[name])
            others = [one for other, one in self._inputs.items() if not (own and other == name)]
            # One that is read under another name is filled afterwards.
            if any(overlap(target, one) for one in (*others, *self._expected.values())):
                continue
            if isinstance(target, Tensor):
                handle = target._handle_in(transfer.exchange, name if own else "out")
                target._layout.describe(call.destinations[name]).handle = handle.id
            elif place := transfer.place_of(target):
                set_storage(target.layout.describe(call.destinations[name]), place)
            if own and name in call.destinations:
                in_place.append(name)
        return in_place

    def _place(self, transfer: Transfer, call: pb.RunRequest) -> Placement:
        tensors = [(name, one, call.inputs[name]) for name, one in self._inputs.items()]
        tensors += [
            (f"the expected {name}", one, layout_of(one).describe(call.expect.outputs[name]))
            for name, one in self._expected.items()
        ]
        return Placement(transfer, tensors)

    def write_for_workspace(self, transfer: Transfer, call: pb.RunRequest) -> None:
        """Makes `call` the whole request, to be sent beside the workspace's stream."""
        call.CopyFrom(self.outline)
        call.workspace = transfer.exchange.workspace.facts.id
        self._place(transfer, call).stage()
        transfer.exchange.sent_job = call.HasField("job")

    def _send(
        self,
        transfer: Transfer,
        request: pb.WorkspaceRequest,
        call: pb.RunRequest,
        targets: Mapping[str, Operand],
        in_place: Sequence[str] = (),
    ) -> Answer:
        exchange, placement = transfer.exchange, self._place(transfer, call)

        def send() -> Reply:
            placement.stage()
            exchange.sent_job = call.HasField("job")
            return exchange.stream.send(request, (self._inputs, self._expected, targets))

        return exchange.ask_with(send, in_place)
