"""Judges an element-wise loss and its gradients against PyTorch's, and draws cases for them."""

import dataclasses
import itertools
import math
from collections.abc import Callable

import pytest
import torch
from accuracy import REORDERINGS, assert_accurate

needs_gpu = pytest.mark.skipif(
    not torch.cuda.is_available(), reason="needs a GPU and PyTorch for CUDA"
)

HUGE = 2**31 + 4099
CHUNK = 2**27


def uniform(shape, low, high, dtype=torch.float32, seed=0):
    generator = torch.Generator().manual_seed(seed)
    unit = torch.rand(shape, dtype=torch.float64, generator=generator)
    return (low + (high - low) * unit).to(dtype)


def every_combination(dtype, *values):
    """A tensor for each list of values. Together they hold each way of choosing one from each."""
    columns = zip(*itertools.product(*values), strict=True)
    return [torch.tensor(column, dtype=torch.float64).to(dtype) for column in columns]


def subnormal(dtype):
    return torch.finfo(dtype).tiny / 4


def random_shapes(random, count):
    """Shapes that broadcast together, each without some of the axes."""
    shape = [random.choice([1, 2, 3, 4, 5, 8, 13, 16, 33]) for _ in range(random.randint(1, 4))]
    shapes = [[n if random.random() < 0.65 else 1 for n in shape] for _ in range(count)]
    return [tuple(own[1:] if own[0] == 1 and random.random() < 0.5 else own) for own in shapes]


def misaligned(tensor):
    """A copy on the GPU that starts one element past a 16-byte boundary."""
    memory = torch.empty(tensor.numel() + 1, dtype=tensor.dtype, device="cuda")
    return memory[1:].view(tensor.shape).copy_(tensor)


def assert_each_accurate(actual, exact, scale):
    """Stricter than the max-norm. An infinite scale belongs to a result that must be exact."""
    assert_accurate(actual, exact, scale.nan_to_num(0, posinf=0))


@dataclasses.dataclass
class Loss:
    """`losses` is PyTorch's op without a reduction. `magnitudes` takes float64 inputs, and gives
    the summed magnitudes of the terms of the loss, then those of each derivative."""

    op: str
    names: tuple[str, ...]
    losses: Callable
    magnitudes: Callable

    def divisor(self, inputs, reduction):
        if reduction == "mean":
            return math.prod(torch.broadcast_shapes(*(x.shape for x in inputs)))
        return len(inputs[0]) if reduction == "batchmean" and inputs[0].dim() else 1

    def reduce(self, losses, inputs, reduction):
        return losses if reduction == "none" else losses.sum() / self.divisor(inputs, reduction)

    def in_torch(self, inputs, grad_output, reduction, attributes):
        """The output, then each gradient."""
        leaves = [x.detach().requires_grad_() for x in inputs]
        losses = self.losses(*torch.broadcast_tensors(*leaves), **attributes)
        output = self.reduce(losses, inputs, reduction)
        return [output.detach(), *torch.autograd.grad(output, leaves, grad_output.to(output.dtype))]

    def reordered(self, which, inputs, grad_output, reduction, attributes):
        """One of PyTorch's results, with the data rolled along every axis and back."""

        def roll(x, by):
            return x.roll([by] * x.dim(), list(range(x.dim()))) if x.dim() else x

        for by in range(REORDERINGS):
            rolled = [roll(x, by) for x in inputs]
            results = self.in_torch(rolled, roll(grad_output, by), reduction, attributes)
            yield roll(results[which], -by)

    def exact(self, inputs, grad_output, reduction, attributes):
        """The float64 result and its scale: for the output, then for each gradient."""
        wide = [x.double() for x in inputs]
        loss, *slopes = self.magnitudes(*torch.broadcast_tensors(*wide), **attributes)
        g = grad_output.double().abs() / self.divisor(inputs, reduction)
        scales = [(g * slope).sum_to_size(x.shape) for slope, x in zip(slopes, wide, strict=True)]
        results = self.in_torch(wide, grad_output, reduction, attributes)
        return list(zip(results, [self.reduce(loss, inputs, reduction), *scales], strict=True))

    def grad_output_for(self, inputs, reduction):
        shape = torch.broadcast_shapes(*(x.shape for x in inputs)) if reduction == "none" else ()
        return uniform(shape, -2, 2, inputs[0].dtype, seed=99)

    def check_forward(self, k, inputs, reduction, config=None, **attributes):
        call = (inputs, self.grad_output_for(inputs, reduction), reduction, attributes)
        output = k.run(self.op, *inputs, reduction=reduction, config=config, **attributes).output
        assert_accurate(output, *self.exact(*call)[0], self.reordered(0, *call))
        return output

    def check_backward(self, k, inputs, reduction, config=None, need=None, **attributes):
        need = need or self.names
        grad_output = self.grad_output_for(inputs, reduction)
        call = (inputs, grad_output, reduction, attributes)
        given = attributes | {f"need_{name}": False for name in self.names if name not in need}
        gradients = k.run(
            f"{self.op}_backward", *inputs, grad_output, reduction=reduction, config=config, **given
        ).outputs
        assert list(gradients) == [f"grad_{name}" for name in need]
        exact = self.exact(*call)
        for name in need:
            i, gradient = self.names.index(name), gradients[f"grad_{name}"]
            assert gradient.dtype == inputs[i].dtype
            assert_accurate(gradient, *exact[i + 1], self.reordered(i + 1, *call), max_norm=True)
        return gradients
