"""One call of an op: from Python arguments to a request, and from its response to outputs."""

import operator
from collections.abc import Mapping
from typing import Any

from kiln._arrays.adopt import adopt
from kiln._arrays.array import Array, Library
from kiln._arrays.cuda import CudaArray
from kiln._arrays.libraries import NumPy
from kiln._errors import InvalidArgumentError, unknown_name, warn
from kiln._link.exchange import STAGING_BYTES, Answer
from kiln._link.stream import Reply
from kiln._session import Session
from kiln._signature import Signature, encode_attribute
from kiln._source import listed
from kiln._spec import DTYPES, Layout, Spec
from kiln._tensor import Tensor, check_fit
from kiln._transfer import Transfer, set_storage
from kiln.v1 import kiln_pb2 as pb

Operand = Array | Tensor

_STAGING_ALIGNMENT = 256
_PLANS_TO_KEEP = 1024


def _layout_of(operand: Operand) -> Layout:
    return operand._layout if isinstance(operand, Tensor) else operand.layout


def _overlap(one: Operand, other: Operand) -> bool:
    """Whether the server could be given the same memory for both."""
    if isinstance(one, Tensor) or isinstance(other, Tensor):
        return one is other
    start, other_start = one.address(), other.address()
    if start is None or other_start is None:
        return False
    return start < other_start + other.nbytes and other_start < start + one.nbytes


class Call:
    def __init__(
        self,
        session: Session,
        signature: Signature,
        arguments: Mapping[str, Any],
        options: Mapping[str, Any],
    ) -> None:
        session.keeper.check()
        self._session = session
        self._signature = signature
        self._options = options
        self._inputs: dict[str, Operand] = {}
        self._specs: list[str] = []
        # The request without any tensor's elements.
        self.outline = outline = pb.RunRequest(op=signature.name)
        for name, value in arguments.items():
            if name not in signature.input_names:
                encode_attribute(name, value, outline.attributes[name])
            elif isinstance(value, Spec):
                Layout(value.shape, DTYPES[value.dtype]).describe(outline.inputs[name])
                self._specs.append(name)
            else:
                operand = value if isinstance(value, Tensor) else adopt(name, value)
                _layout_of(operand).describe(outline.inputs[name])
                self._inputs[name] = operand
        if options:
            self._encode_options()

    def _encode_options(self) -> None:
        extras, config = self._options.get("extra_outputs"), self._options.get("config")
        try:
            self.outline.extra_outputs.extend(listed(extras or ()))
        except TypeError:
            raise InvalidArgumentError(f"extra_outputs is {extras!r}; expected names") from None
        try:
            for name, value in (config or {}).items():
                self.outline.config[name] = operator.index(value)
        except (AttributeError, TypeError, ValueError):
            raise InvalidArgumentError(f"config is {config!r}; expected integers by name") from None

    def plan(self) -> dict[str, Layout]:
        plans, key = self._session.plans, self.outline.SerializeToString(deterministic=True)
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

    def bench(self, settings: pb.BenchRequest) -> pb.BenchResponse:
        def work(transfer: Transfer) -> Answer:
            request = pb.WorkspaceRequest(bench=settings)
            request.bench.call.CopyFrom(self.outline)
            return self._send(transfer, request, request.bench.call, {})

        self._get_ready({})
        response = self._session.perform(work, self._options.get("timeout")).response.bench
        for warning in response.report.warnings:
            warn(warning)
        return response

    def run(self) -> tuple[dict[str, Any], pb.RunReport]:
        library = self._output_library()
        given = self._given_destinations()
        targets: dict[str, Operand] = {
            name: out if isinstance(out, Tensor) else adopt("out", out, as_destination=True)
            for name, out in given.items()
        }
        if targets or (library and library.on_gpu):
            self._complete_targets(targets, library)
        self._get_ready(targets)
        made, report = self._session.perform(
            lambda transfer: self._run(transfer, targets, library), self._options.get("timeout")
        )
        outputs = {}
        for name, output in made.items():
            if isinstance(output, Tensor):
                outputs[name] = output
            elif name in given:
                if output.commit:
                    output.commit()
                outputs[name] = given[name]
            else:
                outputs[name] = output.library.deliver(output)
        for warning in report.warnings:
            warn(warning)
        return outputs, report

    def _in_order(self, outputs: Mapping[str, pb.Tensor]) -> list[str]:
        return [name for name in self._signature.output_names if name in outputs]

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
        return out if isinstance(out, Mapping) else {self._signature.output_names[0]: out}

    def _complete_targets(self, targets: dict[str, Operand], library: Library | None) -> None:
        """Checks the caller's destinations, and adds those that must be on the caller's GPU."""
        planned = self.plan()
        for name, target in targets.items():
            if name not in planned:
                raise unknown_name("out names no output of this call:", name, planned)
            check_fit("out", _layout_of(target), planned[name])
        if library and library.on_gpu:
            for name, layout in planned.items():
                if name not in targets:
                    targets[name] = library.empty(layout)

    def _get_ready(self, targets: Mapping[str, Operand]) -> None:
        if self._specs:
            raise InvalidArgumentError(
                f"{self._specs[0]} is a Spec, which has no elements; pass an array, or make one on "
                "the device with randn()",
                subject=self._specs[0],
            )
        # Outputs too: their memory may be in use by kernels queued before it was last freed.
        for operand in (*self._inputs.values(), *targets.values()):
            if isinstance(operand, CudaArray):
                operand.library.synchronise()

    def _run(
        self, transfer: Transfer, targets: Mapping[str, Operand], library: Library | None
    ) -> tuple[dict[str, Operand], pb.RunReport]:
        exchange = transfer.exchange
        request = pb.WorkspaceRequest(run=self.outline)
        call = request.run
        if library is None or any(isinstance(target, Tensor) for target in targets.values()):
            call.output_form = pb.RESIDENT
        else:
            share = transfer.chunk_bytes // len(self._signature.output_names)
            call.max_data_bytes = min(transfer.inline_bytes, share)
        for name, target in targets.items():
            # One that is also an input is filled afterwards, so that the call is safe to repeat.
            if not any(_overlap(target, source) for source in self._inputs.values()):
                self._add_destination(transfer, call, name, target)
        response, handles = self._send(transfer, request, call, targets)
        exchange.free_temporaries()
        exchange.temporaries.extend(handles.values())
        # From here on, an input that is also a destination may have changed.
        exchange.repeatable = not targets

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
            elif handle:
                transfer.download(handle, output)
            else:
                output.whole().write_from(tensor.data, 0)
            outputs[name] = output
        return outputs, response.run.report

    @staticmethod
    def _add_destination(
        transfer: Transfer, call: pb.RunRequest, name: str, target: Operand
    ) -> None:
        if isinstance(target, Tensor):
            handle = target._handle_in(transfer.exchange, "out")
            target._layout.describe(call.destinations[name]).handle = handle.id
        elif place := transfer.place_of(target):
            set_storage(target.layout.describe(call.destinations[name]), place)

    def _send(
        self,
        transfer: Transfer,
        request: pb.WorkspaceRequest,
        call: pb.RunRequest,
        targets: Mapping[str, Operand],
    ) -> Answer:
        """Gives each input its storage, and sends the request."""
        exchange = transfer.exchange
        message_room = transfer.chunk_bytes
        staged: list[tuple[pb.Tensor, Array, int]] = []
        staged_bytes = 0
        for name, operand in self._inputs.items():
            tensor = call.inputs[name]
            if isinstance(operand, Tensor):
                tensor.handle = operand._handle_in(exchange, name).id
            elif place := transfer.place_of(operand):
                set_storage(tensor, place)
            elif operand.nbytes <= min(transfer.inline_bytes, message_room):
                tensor.data = operand.whole().read().tobytes() if operand.nbytes else b""
                message_room -= operand.nbytes
            elif staged_bytes + operand.nbytes <= STAGING_BYTES and exchange.staging():
                staged.append((tensor, operand, staged_bytes))
                staged_bytes += operand.nbytes + -operand.nbytes % _STAGING_ALIGNMENT
            else:
                tensor.handle = transfer.upload(operand).id

        def send() -> Reply:
            # These come last, because the uploads above pass through the same memory.
            for tensor, array, offset in staged:
                if staging := exchange.staging():
                    array.whole().read_into(staging.block, offset)
                    tensor.shared_memory.region = staging.region
                    tensor.shared_memory.offset = offset
                else:
                    tensor.handle = transfer.upload(array).id
            return exchange.stream.send(request, (self._inputs, targets))

        return exchange.ask_with(send)
