"""Calls prepared plans with tensors, in this process."""

import abc
import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kiln._errors import InvalidArgumentError, unknown_name
from kiln._jobs.signature import keyword_for
from kiln._launch.libraries import Library, common_gpu
from kiln._launch.native import Recipe, Table, native
from kiln._signature import Signature
from kiln.v1 import kiln_pb2 as pb

_owners = itertools.count(1)


def new_owner() -> int:
    return next(_owners)


@dataclass
class Form:
    """One way of giving the tensors, and the plans for it. Each is known by its place in a call."""

    inputs: dict[str, int]
    outputs: dict[str, int]
    # The inputs that were given to `prepare` as numbers. They follow the call's own.
    numbers: tuple[Any, ...]
    table: Table | None
    numbers_on_gpu: tuple[Any, ...] = ()
    made: list[str] = field(default_factory=list)


def _overlap(library: Library, one: Any, other: Any) -> bool:
    starts = library.address(one), library.address(other)
    return bool(max(starts) < min(starts[0] + one.nbytes, starts[1] + other.nbytes))


class Launcher(abc.ABC):
    """Binds a call's tensors to the plans that `_ask` gives."""

    def __init__(
        self,
        taken: Sequence[str],
        given: Sequence[str],
        op: Signature | None,
        request: bytes,
        fixed_numbers: Mapping[str, Any],
    ) -> None:
        """`taken` and `given` name its tensors, and `op` is None for a job."""
        self._taken = taken
        self._given = given
        self._op = op
        self._request = request
        self._numbers = fixed_numbers
        self._owner = new_owner()
        # By the tensors' names, and by how a call spells them, with their order there.
        self._forms: dict[tuple[str, ...], Form] = {}
        self._spellings: dict[tuple[Any, ...], tuple[Form, list[int]]] = {}

    @abc.abstractmethod
    def _ask(self, request: bytes) -> bytes:
        """As the RPC Prepare."""

    @abc.abstractmethod
    def _off_the_gpu(self, form: Form, values: Sequence[Any]) -> Any: ...

    def _fit(self, library: Library, array: Any) -> Any:
        return array

    def __call__(self, *args: Any, **tensors: Any) -> Any:
        spelling = (len(args), *tensors)
        if (known := self._spellings.get(spelling)) is None:
            known = self._spellings[spelling] = self._spelt(len(args), list(tensors))
        form, order = known
        given = (*args, *tensors.values())
        values = [given[place] for place in order]
        made = form.table.run(*values, *form.numbers_on_gpu) if form.table else None
        if not isinstance(made, tuple):
            if not common_gpu(values):
                return self._off_the_gpu(form, values)
            made = self._launch(form, values)
        outputs = dict(zip(form.made, made, strict=True))
        for name, place in form.outputs.items():
            outputs[name] = values[place]
        return self._packed(outputs)

    def _spelt(self, positional: int, keywords: list[str]) -> tuple[Form, list[int]]:
        known, is_op = self._taken, bool(self._op)
        if positional > (len(known) if is_op else 0):
            how = "as its first arguments or by name" if is_op else "by name"
            raise InvalidArgumentError(f"{self} takes its tensors {how}: {', '.join(known)}")
        places = {name: place for place, name in enumerate(known[:positional])}
        by_keyword = {spelt: name for name in known for spelt in (name, keyword_for(name))}
        by_keyword |= {"out": "out"} if is_op else {}
        for place, keyword in enumerate(keywords, positional):
            if keyword not in by_keyword:
                raise unknown_name(
                    f"all but its tensors are fixed, and {self} has no", keyword, known
                )
            if places.setdefault(by_keyword[keyword], place) != place:
                raise InvalidArgumentError(f"{keyword} is given twice", subject=keyword)
        names = tuple(name for name in dict.fromkeys((*known, "out")) if name in places)
        return self._form_of(names), [places[name] for name in names]

    def _form_of(self, names: tuple[str, ...]) -> Form:
        if names not in self._forms:
            fixed = {name: one for name, one in self._numbers.items() if name not in names}
            inputs = {name: place for place, name in enumerate((*names, *fixed))}
            if not self._op:
                outputs = {n: inputs[n] for n in self._given if n in names}
            else:
                outputs = {self._given[0]: inputs.pop("out")} if "out" in names else {}
            module = native()
            self._forms[names] = Form(
                inputs, outputs, tuple(fixed.values()), module.Table() if module else None
            )
        return self._forms[names]

    def _packed(self, outputs: dict[str, Any]) -> Any:
        if len(outputs) > 1:
            outputs = {name: outputs[name] for name in self._given if name in outputs}
        return self._op.pack(outputs) if self._op else outputs

    def _launch(
        self, form: Form, values: Sequence[Any], only_prepare: bool = False
    ) -> tuple[Any, ...]:
        """For new shapes, and for arrays that must be copied to be dense, apart or on the GPU."""
        gpu = common_gpu(values)
        assert gpu and form.table
        library, device = gpu
        names = {place: name for name, place in (*form.outputs.items(), *form.inputs.items())}
        plain = [
            self._fit(library, library.plain(names[at], one, device))
            for at, one in enumerate((*values, *form.numbers))
        ]
        written = list(form.outputs.values())
        for place in written:
            if not isinstance(values[place], library.types[0]):
                raise InvalidArgumentError(
                    f"cannot write to {names[place]}: it is another library's array than the rest",
                    subject=names[place],
                )
            for other, array in enumerate(plain):
                if other != place and _overlap(library, plain[place], array):
                    if other in written:
                        raise InvalidArgumentError(
                            f"{names[place]} and {names[other]} overlap, and both are written",
                            subject=names[other],
                        )
                    plain[other] = library.copy(array)
        form.numbers_on_gpu = tuple(plain[len(values) :])

        made = False if only_prepare else form.table.run(*plain)
        if made is False:
            hear = functools.partial(self._hear, form)
            recipe = Recipe(self._request, form.inputs, form.outputs, self._owner, self._ask, hear)
            if only_prepare:
                form.table.keep(recipe, *plain)
                return ()
            made = form.table.run_new(recipe, *plain)
        assert made is not None
        for place in written:
            if library.address(plain[place]) != library.address(values[place]):
                library.assign(values[place], plain[place])
        return made

    def _hear(self, form: Form, encoded: bytes, _has_warnings: bool) -> pb.PrepareResponse:
        response = pb.PrepareResponse.FromString(encoded)
        outputs = (one.name for one in response.plan.buffers if one.role == pb.PlanBuffer.OUTPUT)
        form.made = [name for name in outputs if name not in form.outputs]
        return response

    def __deepcopy__(self, memo: object) -> "Launcher":
        return self
