"""What is measured on the device, and the target of each case."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import torch
import torch.nn.functional as F

from suite import formulas, operands
from suite.operands import Arguments, Shape

F32, F64, BF16 = torch.float32, torch.float64, torch.bfloat16


@dataclass(frozen=True)
class Target:
    """`faster` than the best peer by `ratio`, or within `ratio` of the `copy` or `read` floor."""

    kind: str = "faster"
    ratio: float = 1


@dataclass(frozen=True)
class Family:
    op: str
    make: Callable[..., Arguments]
    formula: Callable[..., Any]
    differentiable: tuple[str, ...] = ("input",)
    # The forward's outputs that Kiln's backward takes.
    saved: tuple[str, ...] = ()
    # What a user of eager PyTorch calls, where that is not the formula.
    eager: Callable[..., Any] | None = None


CIRCLE = Family(
    "circle_loss",
    operands.circle,
    formulas.circle,
    ("features",),
    ("logsumexp_positive", "logsumexp_negative"),
)
GAUSSIAN = Family(
    "gaussian_nll_loss",
    operands.gaussian,
    formulas.gaussian,
    ("input", "target", "var"),
    eager=F.gaussian_nll_loss,
)
KL = Family("kl_div", operands.kl, formulas.kl, ("input", "target"))
UNPOOL = Family("max_unpool{}d", operands.unpool, formulas.unpool)
FRACTIONAL = Family(
    "fractional_max_pool{}d", operands.fractional, formulas.fractional, saved=("mask",)
)
ERFINV = Family("erfinv", operands.erfinv, formulas.erfinv)


@dataclass(frozen=True)
class Case:
    family: Family
    shape: Shape
    dtype: torch.dtype = F32
    target: Target = Target()
    note: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    section: str = "kernels"

    @property
    def op(self) -> str:
        return self.family.op.format(len(self.shape) - 2)

    @property
    def name(self) -> str:
        size = "2^27" if self.shape == (2**27,) else "x".join(map(str, self.shape))
        words = [self.op, "to" if self.family is UNPOOL else "", size]
        words += [str(self.dtype).removeprefix("torch."), self.note]
        return " ".join(filter(None, words))

    @property
    def backward(self) -> bool:
        return self.section == "backward"

    @property
    def tolerance(self) -> float:
        """The largest error of a right result, as a share of the result's largest element."""
        if self.family is CIRCLE and self.backward and self.dtype == F32:
            return 1e-3  # The gradient magnifies a similarity's rounding some 600 times.
        return {F64: 1e-12, F32: 1e-5, BF16: 2e-2}[self.dtype]

    def arguments(self, device: str, tiny: bool) -> Arguments:
        """The same on every call."""
        shape = self.shape
        if tiny:
            most = {1: [1000], 2: [40, 24]}.get(len(shape), [2, 2, 9, 9, 9, 2])
            shape = tuple(map(min, shape, most))
        torch.manual_seed(math.prod(shape))
        with torch.device(device):
            return self.family.make(shape, self.dtype, **self.options)


def _fractional(shape: Shape, extent: int, kernel: int, target: Target) -> Case:
    options = {"extent": extent, "kernel": kernel}
    return Case(FRACTIONAL, shape, F32, target, f"to {extent}, kernel {kernel}", options)


def _kernels() -> Iterator[Case]:
    square, planes, volumes = (8192, 8192), (32, 64, 224, 224), (8, 32, 64, 64, 64)
    yield Case(CIRCLE, (256, 512), F32, Target("faster", 3.5))
    yield Case(CIRCLE, (4096, 512), F32, Target("faster", 11))
    yield Case(CIRCLE, (4096, 512), BF16, Target("faster", 6.5))
    yield Case(CIRCLE, (16384, 128), F32, Target("faster", 7))
    yield Case(CIRCLE, (16384, 128), BF16, Target("faster", 14))
    yield Case(GAUSSIAN, (128, 512), F32, Target("faster", 2))
    yield Case(GAUSSIAN, square, F32, Target("read", 1.05))
    yield Case(GAUSSIAN, square, BF16, Target("read", 1.10))
    yield Case(KL, square, F32, Target("read", 1.05))
    yield Case(KL, square, BF16, Target("read", 1.12))
    yield Case(UNPOOL, (32, 64, 65536), F32, Target("copy", 1.12))
    yield Case(UNPOOL, planes, F32, Target("copy", 1.12))
    yield Case(UNPOOL, volumes, F32, Target("copy", 1.15))
    yield _fractional(planes, 158, 2, Target("copy", 1.05))
    yield _fractional(planes, 158, 3, Target("copy", 1.10))
    yield _fractional(volumes, 45, 2, Target("copy", 1.15))
    yield Case(ERFINV, (16, 204800))
    yield Case(ERFINV, (10, 20, 30, 40, 5, 6), F64)
    yield Case(ERFINV, (2**27,), F32, Target("copy", 1.02))
    yield Case(ERFINV, (2**27,), BF16, Target("copy", 1.03))


def _backward() -> Iterator[Case]:
    for case in _kernels():
        if case.family is CIRCLE and case.shape[0] >= 4096:
            times = 6.5 if case.shape[0] > 4096 else {F32: 7, BF16: 3.3}[case.dtype]
            yield replace(case, section="backward", target=Target("faster", times))
        elif case.target.kind != "faster":
            yield replace(case, section="backward", target=Target())


def _awkward() -> Iterator[Case]:
    def variant(family: Family, shape: Shape, note: str, **options: Any) -> Case:
        return Case(family, shape, note=note, options=options)

    primes, square = (4099, 8191), (8192, 8192)
    yield Case(CIRCLE, (1000, 100))
    yield Case(CIRCLE, (4099, 509))
    yield variant(CIRCLE, (4096, 512), "per_anchor", pairs="per_anchor")
    yield variant(CIRCLE, (4096, 4096), "from similarities", given="similarities")
    yield Case(GAUSSIAN, primes)
    yield variant(GAUSSIAN, square, "var per row", var_repeats=1)
    yield variant(GAUSSIAN, primes, "var per column", var_repeats=0)
    yield variant(GAUSSIAN, square, "reduction=none", reduction="none")
    yield Case(KL, primes, BF16)
    yield variant(KL, primes, "reduction=none", reduction="none")
    yield Case(UNPOOL, (7, 61, 223, 211))
    yield variant(UNPOOL, (16, 64, 225, 225), "kernel 3, stride 2", kernel=3)
    yield Case(UNPOOL, (2048, 512, 6, 6))
    yield Case(UNPOOL, (1, 1, *square))
    yield _fractional((7, 61, 223, 211), 157, 2, Target())
    yield _fractional((2048, 512, 7, 7), 5, 2, Target())
    yield _fractional((1, 1, *square), 5461, 2, Target())
    yield Case(ERFINV, (30000001,))


CASES = [*_kernels(), *_backward(), *(replace(case, section="awkward") for case in _awkward())]
