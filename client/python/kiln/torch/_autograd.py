"""The derivatives of an op: its `_backward` twin, and beyond that a formula in PyTorch's ops."""

import abc
from collections.abc import Callable, Container, Mapping, Sequence
from itertools import compress
from operator import itemgetter
from typing import Any, NoReturn

import torch
from torch import Tensor

from kiln.torch._connections import DEFAULT, numbered
from kiln.torch._errors import UnsupportedError
from kiln.torch._operator import Operator, Run, Shapes

Values = Mapping[str, Any]


def _picker(places: Sequence[int]) -> Callable[[Sequence[Any]], Sequence[Any]]:
    """Unlike itemgetter, it gives a sequence for one place too."""
    return itemgetter(*places) if len(places) > 1 else itemgetter(slice(places[0], places[0] + 1))


class _Differentiable(Operator):
    """Its arguments followed by its outputs are its values.

    Autograd spends microseconds on each input and output of a node, so it is given the fewest.

    Attributes:
        varied: The names of the arguments that have gradients.
        saved: The names of the values that `gradients` needs, the tensors first.
    """

    def keep(self, names: Container[str], varied: Sequence[str]) -> None:
        values = [*self.names, "output", *self.auxiliary]
        tensors = [name for name in (*self.tensors, *self.auxiliary) if name in names]
        constants = [name for name in self.names if name in names and name not in self.tensors]
        self.varied, self.saved = varied, [*tensors, *constants]
        self.varied_in, self.constants_in = (
            _picker([values.index(name) for name in some]) for some in (varied, constants)
        )
        self.tensors_in = _picker([*map(values.index, tensors)]) if tensors else lambda _: ()
        self.keeps_size = "input_size" in names and "input_size" not in self.names
        self.saved += ["input_size"] * self.keeps_size

    @abc.abstractmethod
    def gradients(
        self, saved: Sequence[Any], needs: Sequence[bool], weights: Sequence[Tensor | None]
    ) -> Sequence[Tensor | None]:
        """One for each of `varied`, from those of the outputs."""

    def record(self, run: Run, args: Sequence[Any]) -> Sequence[Tensor]:
        return _apply((self, run, args, None), *self.varied_in(args))


class Kiln(torch.autograd.Function):
    """Its name shows in a result's `grad_fn`."""

    @staticmethod
    def forward(ctx: Any, call: Any, *_varied: Any) -> tuple[Tensor, ...]:
        operator, run, args, most_outputs = call
        outputs = run(*args)
        values = (*args, *outputs)
        constants = operator.constants_in(values)
        if operator.keeps_size:
            constants += (args[0].shape,)
        # The connection is kept open, since the backward may run later and on another thread.
        ctx.call = operator, constants, args[-1] > DEFAULT and numbered(args[-1])
        ctx.save_for_backward(*operator.tensors_in(values))
        if operator.auxiliary and not most_outputs:
            ctx.mark_non_differentiable(*outputs[1:])
        ctx.set_materialize_grads(False)
        return tuple(outputs[:most_outputs])

    @staticmethod
    def backward(ctx: Any, *weights: Tensor | None) -> tuple[Tensor | None, ...]:
        operator, constants, _ = ctx.call
        saved = ctx.saved_tensors + constants
        return None, *operator.gradients(saved, ctx.needs_input_grad[1:], weights)

    @staticmethod
    def jvp(ctx: Any, *_: Any) -> NoReturn:
        raise UnsupportedError(
            f"Kiln's {ctx.call[0].name} has no forward-mode derivative; use backward"
        )


# Without Function.apply's own Python, which would hand the node to torch.func as if it were no
# operator's.
_apply: Callable[..., tuple[Tensor, ...]] = super(torch.autograd.Function, Kiln).apply
# Python is several times as slow on autograd's thread, whose caches are cold: skip PyTorch's frame.
Kiln._backward_cls.apply = Kiln.backward  # type: ignore[attr-defined]


class Backward(_Differentiable):
    """A `_backward` twin. It gives a gradient for each of `variables` that is given and needed.

    Args:
        formula: The forward in PyTorch's ops, which takes these same arguments by name.
    """

    def __init__(
        self,
        name: str,
        parameters: str,
        variables: Sequence[str],
        formula: Callable[..., Tensor],
        **settings: Any,
    ) -> None:
        super().__init__(f"{name}_backward", parameters, self._gradient_shapes, **settings)
        self.variables = variables
        self._formula = formula
        self.keep(self.names, [name for name in (*variables, "grad_output") if name in self.names])

    def wanted(self, given: Values) -> list[str]:
        if "input_size" in given:
            return ["input"]
        return [
            name
            for name in self.variables
            if given[name] is not None and given.get(f"need_{name}", True)
        ]

    def _gradient_shapes(self, **given: Any) -> list[tuple[Sequence[Any], torch.dtype]]:
        dtype = given["grad_output"].dtype
        if "input_size" in given:
            return [(given["input_size"], dtype)]
        variables = [given[name] for name in self.wanted(given)]
        return [(one.shape, one.dtype if one.is_floating_point() else dtype) for one in variables]

    def gradients(
        self, saved: Sequence[Any], needs: Sequence[bool], weights: Sequence[Tensor | None]
    ) -> Sequence[Tensor | None]:
        values = dict(zip(self.saved, saved, strict=True))
        weighted = {
            name: one
            for name, one in zip(self.wanted(values), weights, strict=True)
            if one is not None
        }
        varied = [*compress(self.varied, needs)]
        if not weighted or not varied:
            return [None] * len(needs)
        if "input_size" in values:
            values["input"] = values["grad_output"].new_zeros(values["input_size"])

        def first_gradients(*points: Tensor) -> Any:
            at = values | dict(zip(varied, points, strict=True))

            def forward(*variables: Tensor) -> Tensor:
                output = self._formula(**at | dict(zip(weighted, variables, strict=True)))
                return output.to(at["grad_output"].dtype)

            return torch.func.vjp(forward, *map(at.get, weighted))[1](at["grad_output"])

        pull = torch.func.vjp(first_gradients, *map(values.get, varied))[1]
        found = dict(zip(varied, pull(tuple(weighted.values())), strict=True))
        return [found.get(name) for name in self.varied]


class Forward(_Differentiable):
    """An op whose twin takes its arguments, `grad_output`, and its auxiliary outputs, by name."""

    def __init__(
        self, name: str, parameters: str, shapes: Shapes, twin: Backward, **settings: Any
    ) -> None:
        super().__init__(
            name, parameters, shapes, several=bool(settings.get("auxiliary")), **settings
        )
        self._twin = twin
        self.keep(twin.names, twin.variables)
        known = [*self.saved, "grad_output", *(f"need_{name}" for name in self.varied)]
        self._twins_arguments = itemgetter(*map(known.index, twin.names))

    def record(self, run: Run, args: Sequence[Any]) -> Sequence[Tensor]:
        if not self.auxiliary or args[-2]:
            return _apply((self, run, args, None), *self.varied_in(args))
        return _apply((self, run, (*args[:-2], True, args[-1]), 1), *self.varied_in(args))

    def gradients(
        self, saved: Sequence[Any], needs: Sequence[bool], weights: Sequence[Tensor | None]
    ) -> Sequence[Tensor | None]:
        if weights[0] is None:
            return [None] * len(needs)
        outputs = iter(self._twin.call(*self._twins_arguments((*saved, weights[0], *needs))))
        return [next(outputs) if needed else None for needed in needs]


def widened(tensor: Tensor) -> Tensor:
    """A formula computes halves in float32, as the kernels do."""
    return tensor if tensor.dtype == torch.float64 else tensor.float()
