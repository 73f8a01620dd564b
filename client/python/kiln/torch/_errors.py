"""Kiln's errors, made catchable as what PyTorch would raise too."""

import contextlib
from collections.abc import Iterator

import torch

import kiln


class NotATensorError(kiln.InvalidArgumentError, TypeError):
    """An argument that must be a tensor is something else."""


class UnsupportedError(kiln.Error, NotImplementedError):
    """Autograd wants a derivative that Kiln does not have."""

    code = "UNIMPLEMENTED"


def _twin_of(kind: type[kiln.Error]) -> type[kiln.Error]:
    base = torch.OutOfMemoryError if kind is kiln.OutOfMemoryError else RuntimeError
    return type(kind.__name__, (kind, base), {"__module__": __name__, "__doc__": kind.__doc__})


_TWINS = {
    kind: _twin_of(kind)
    for kind in vars(kiln).values()
    if isinstance(kind, type) and issubclass(kind, kiln.Error)
}
# A DataLoader's worker pickles the class of its error, by name.
globals().update({twin.__name__: twin for twin in _TWINS.values()})


@contextlib.contextmanager
def as_runtime_errors() -> Iterator[None]:
    """Makes a kiln.Error that leaves the block a RuntimeError as well."""
    try:
        yield
    except kiln.Error as error:
        if type(error) not in _TWINS:
            raise
        twin = _TWINS[type(error)](*error.args)
        vars(twin).update(vars(error))
        raise twin.with_traceback(error.__traceback__) from None


def require_tensors(**arguments: object) -> None:
    for name, value in arguments.items():
        if not isinstance(value, torch.Tensor):
            raise NotATensorError(
                f"{name} is of type {type(value).__name__}; expected a torch.Tensor", subject=name
            )
