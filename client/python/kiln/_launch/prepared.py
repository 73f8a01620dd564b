"""An op or a job as a plain function of its tensors, from `Connection.prepare`."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

from kiln._call import Call
from kiln._jobs.signature import JobSignature
from kiln._launch.launcher import Form, Launcher
from kiln._launch.libraries import common_gpu
from kiln._reporting import announce
from kiln._results import Report, decode
from kiln._session import Session
from kiln._signature import Signature
from kiln._spec import Spec
from kiln.v1 import kiln_pb2 as pb


class Prepared(Launcher):
    """An op or a job with its settings fixed. Call it with its tensors.

    On PyTorch's or CuPy's GPU arrays it launches in this process, on the current stream, and does
    not wait. Other arrays go to the connection's device. New shapes are prepared as they come.

    An op gives what `ops.NAME` does, and takes `out`. A job gives its outputs by name, and writes
    in place to those that it is given.

    Attributes:
        report: How its latest plan was made, with `config` and `winner`. None until there is one.
    """

    def __init__(
        self,
        session: Session,
        program: Signature | JobSignature,
        arguments: Mapping[str, Any],
        options: Mapping[str, Any],
    ) -> None:
        self.report: Report | None = None
        self._session = session
        self._program = program
        self._options = options
        tensors = {name: one for name, one in arguments.items() if name in program.input_names}
        self._settings = {name: one for name, one in arguments.items() if name not in tensors}
        self._outline = Call(session, program, self._settings, options).outline
        super().__init__(
            program.input_names,
            program.output_names,
            program if isinstance(program, Signature) else None,
            pb.PrepareRequest(call=self._outline).SerializeToString(),
            {name: one for name, one in tensors.items() if isinstance(one, numbers.Number)},
        )

        given = {name: one for name, one in tensors.items() if name not in self._numbers}
        if any(isinstance(one, Spec) for one in given.values()) or not common_gpu(given.values()):
            Call(session, program, arguments, options).plan()
        else:
            names = tuple(name for name in program.input_names if name in given)
            self._launch(self._form_of(names), [given[name] for name in names], only_prepare=True)

    def _ask(self, request: bytes) -> bytes:
        return self._session.prepare(request, timeout=self._options.get("timeout"))

    def _off_the_gpu(self, form: Form, values: Sequence[Any]) -> Any:
        values = (*values, *form.numbers)
        inputs = {name: values[place] for name, place in form.inputs.items()}
        options = {**self._options, "out": {name: values[at] for name, at in form.outputs.items()}}
        outputs, report = Call(self._session, self._program, self._settings | inputs, options).run()
        self.report = decode(Report, report)
        return self._packed(outputs)

    def _hear(self, form: Form, encoded: bytes, has_warnings: bool) -> pb.PrepareResponse:
        response = super()._hear(form, encoded, has_warnings)
        self.report = decode(Report, response.report)
        announce(self._session, response.report)
        return response

    def __repr__(self) -> str:
        return f"<kiln.Prepared {self._outline.op or self._outline.job.source.name}>"
