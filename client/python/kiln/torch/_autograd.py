"""Runs an op and its `_backward` twin as a node of the autograd graph."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar, cast

import torch
from torch import Tensor

from kiln._connection import Connection
from kiln.torch._connections import get_connection
from kiln.torch._errors import UnsupportedError, as_runtime_errors

_Function = TypeVar("_Function", bound=Callable[..., Any])


def eager(function: _Function) -> _Function:
    """Makes torch.compile break its graph round a function, rather than trace a network call."""
    disable: Any = torch.compiler.disable
    disabled = disable(function, reason="Kiln's ops run in a server")
    # Given the function itself, torch.compile would follow this link and trace it after all.
    vars(disabled).pop("_torchdynamo_orig_callable", None)
    return cast(_Function, disabled)


def autocast(tensor: Tensor, device_types: Container[str] = ("cpu", "cuda")) -> Tensor:
    """Widens a half to float32 if autocast is on for its device, and that is one of those given."""
    kind = tensor.device.type
    is_half = tensor.dtype in (torch.float16, torch.bfloat16)
    if is_half and kind in device_types and torch.is_autocast_enabled(kind):
        return tensor.float()
    return tensor


@dataclass(frozen=True)
class _Call:
    connection: Connection
    op: str
    inputs: Sequence[str]
    keywords: Mapping[str, Any]

    def run(self, tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
        with as_runtime_errors():
            function = getattr(self.connection.ops, self.op)
            result = function(**dict(zip(self.inputs, tensors, strict=True)), **self.keywords)
        return tuple(result) if isinstance(result, tuple) else (result,)


@dataclass(frozen=True)
class Op:
    """What autograd needs to know of an op.

    Attributes:
        variables: The inputs that have gradients, in the op's order.
        kept: The auxiliary outputs that the backward takes.
        unread: The inputs of which the backward needs only the shape and dtype.
    """

    name: str
    variables: tuple[str, ...] = ("input",)
    kept: tuple[str, ...] = ()
    unread: tuple[str, ...] = ()

    def __call__(
        self, inputs: Mapping[str, Tensor], *, want_kept: bool = False, **attributes: Any
    ) -> tuple[Tensor, ...]:
        """Gives the output, and after it those `kept` if they are wanted."""
        tensors = list(inputs.values())
        if want_kept or (torch.is_grad_enabled() and any(one.requires_grad for one in tensors)):
            keywords = attributes | {"extra_outputs": self.kept}
        else:
            keywords = attributes
        with as_runtime_errors():
            connection = get_connection(tensors[0].device)
        apply: Callable[..., tuple[Tensor, ...]] = Kiln.apply
        return apply(_Call(connection, self.name, tuple(inputs), keywords), self, *tensors)


class Kiln(torch.autograd.Function):
    """Its name shows in a result's `grad_fn`."""

    @staticmethod
    def forward(call: _Call, op: Op, *tensors: Tensor) -> tuple[Tensor, ...]:
        return call.run(tensors)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
        # The call holds the connection, since the backward may run later and on another thread.
        ctx.call, ctx.op, *tensors = inputs
        given = dict(zip(ctx.call.inputs, tensors, strict=True))
        ctx.unread = {name: (given[name].shape, given[name].dtype) for name in ctx.op.unread}
        ctx.devices = {name: tensor.device for name, tensor in given.items()}
        saved = {name: tensor for name, tensor in given.items() if name not in ctx.unread}
        saved.update(zip(ctx.op.kept, output[1:], strict=False))
        ctx.saved_names = tuple(saved)
        ctx.save_for_backward(*saved.values())
        ctx.mark_non_differentiable(*output[1:])
        ctx.set_materialize_grads(False)

    @staticmethod
    @eager
    def backward(ctx: Any, grad_output: Tensor | None, *_: None) -> tuple[Tensor | None, ...]:
        call, op = ctx.call, ctx.op
        needs = dict(zip(call.inputs, ctx.needs_input_grad[2:], strict=True))
        needed = [name for name in op.variables if needs[name]]
        if grad_output is None or not needed:
            return (None,) * len(ctx.needs_input_grad)

        inputs = dict(zip(ctx.saved_names, ctx.saved_tensors, strict=True), grad_output=grad_output)
        for name, (shape, dtype) in ctx.unread.items():
            inputs[name] = grad_output.new_zeros((), dtype=dtype).expand(shape)
        keywords = {name: value for name, value in call.keywords.items() if name != "extra_outputs"}
        if len(op.variables) > 1:
            keywords |= {f"need_{name}": needs[name] for name in op.variables}
        twin = _Call(call.connection, f"{op.name}_backward", tuple(inputs), keywords)
        apply: Callable[..., tuple[Tensor, ...]] = KilnGradient.apply
        gradients = {
            name: gradient.to(ctx.devices[name])
            for name, gradient in zip(needed, apply(twin, *inputs.values()), strict=True)
        }
        return None, None, *map(gradients.get, call.inputs)

    @staticmethod
    def jvp(ctx: Any, *_: Any) -> NoReturn:
        raise UnsupportedError(f"Kiln's {ctx.op.name} has no forward-mode derivative; use backward")


class KilnGradient(torch.autograd.Function):
    """A node that refuses to be differentiated.

    `once_differentiable` would not do. It looks at grad_output alone, so a gradient penalty would
    silently count as a constant.
    """

    @staticmethod
    def forward(call: _Call, *tensors: Tensor) -> tuple[Tensor, ...]:
        return call.run(tensors)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: object) -> None:
        ctx.name_of_op = inputs[0].op.removesuffix("_backward")

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> NoReturn:
        raise UnsupportedError(
            f"Kiln's {ctx.name_of_op} has no double backward; to differentiate its gradient, "
            "compute it in plain PyTorch"
        )
