import math

import pytest
import torch
from accuracy import assert_accurate, each_float
from elementwise import (
    CHUNK,
    HUGE,
    assert_each_accurate,
    every_combination,
    misaligned,
    needs_gpu,
    subnormal,
    uniform,
)

import kiln


def gradient_of(x, g):
    leaf = x.detach().requires_grad_()
    return torch.autograd.grad(leaf.erfinv(), leaf, g.to(x.dtype))[0]


def assert_is_gradient(actual, x, g):
    """Element by element, and with no allowance for PyTorch's own error."""
    exact = gradient_of(x.double(), g)
    assert_each_accurate(actual, exact, exact.abs())


@each_float
def test_value_and_gradient_are_accurate_at_any_rank_and_with_any_tail(k, dtype):
    for shape in [(), (0,), (3, 0, 2), (1,), (2, 3, 1, 5), (2048,), (37, 331)]:
        x, g = uniform(shape, -0.99, 0.99, dtype), uniform(shape, -2, 2, dtype, seed=1)
        assert_accurate(k.ops.erfinv(x), x.double().erfinv(), x.double().erfinv().abs())
        gradient = k.ops.erfinv_backward(x, g)
        assert gradient.dtype == dtype
        assert_is_gradient(gradient, x, g)


def test_the_float32_gradient_is_accurate_right_up_to_one(k):
    x = (1 - torch.logspace(-24, 0, 20000, base=2, dtype=torch.float64)).float()
    x, g = torch.cat([x, -x]), torch.ones(40000)
    assert_is_gradient(k.ops.erfinv_backward(x, g), x, g)


def test_the_float64_gradient_is_accurate_right_up_to_one(k):
    # PyTorch's erfinv loses digits here. The normal quantile of the tail does not.
    x = 1 - torch.logspace(-53, -1, 500, base=2, dtype=torch.float64)
    exact = math.sqrt(math.pi) / 2 * (torch.special.ndtri((1 - x) / 2) ** 2 / 2).exp()
    assert_accurate(k.ops.erfinv_backward(x, torch.ones_like(x)), exact, exact)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_the_gradient_of_every_half_is_accurate(k, dtype):
    x = torch.arange(-(2**15), 2**15).short().view(dtype)
    assert_is_gradient(k.ops.erfinv_backward(x, torch.ones_like(x)), x, torch.ones_like(x))


@each_float
def test_a_given_output_is_read_in_place_of_the_input(k, dtype):
    y, g = uniform(5000, -3, 3, dtype), uniform(5000, -2, 2, dtype, seed=1)
    exact = g.double() * math.sqrt(math.pi) / 2 * y.double().square().exp()
    assert_accurate(k.ops.erfinv_backward(torch.zeros_like(y), g, y), exact, exact.abs())


@each_float
def test_the_edges_of_the_domain_give_pytorchs_gradient(k, dtype):
    values = [0, -0.0, subnormal(dtype), 1, -1, 2, -1.5, math.inf, -math.inf, math.nan]
    x, g = every_combination(dtype, values, [1, -1, 0, math.inf, math.nan])
    assert_is_gradient(k.ops.erfinv_backward(x, g), x, g)
    assert_is_gradient(k.ops.erfinv_backward(x, g, k.ops.erfinv(x)), x, g)


def test_values_outside_the_domain_leave_their_neighbours_alone(k):
    x = torch.tensor([0.7778396, -1.4654309, 1, 2])
    wanted = torch.tensor([0.8632385, math.nan, math.inf, math.nan])
    torch.testing.assert_close(k.ops.erfinv(x), wanted, rtol=2e-7, atol=0, equal_nan=True)


@pytest.mark.parametrize(
    ("dtype", "wanted"), [(torch.float16, torch.float16), (torch.int32, torch.float32)], ids=str
)
def test_the_gradient_has_the_type_of_the_result_whatever_grad_output_has(k, dtype, wanted):
    x, g = uniform(3000, -1.5, 1.5, dtype), uniform(3000, -2, 2, torch.float64, seed=1)
    gradient = k.ops.erfinv_backward(x, g)
    assert gradient.dtype == wanted
    assert_is_gradient(gradient, x, g)


def test_tunables_do_not_change_the_gradient(k):
    x, g = uniform(9001, -1, 1), uniform(9001, -2, 2, seed=1)
    tuned = k.ops.erfinv_backward(x, g, config={"BLOCK": 512, "UNROLL": 4})
    assert torch.equal(tuned, k.ops.erfinv_backward(x, g))


@pytest.mark.parametrize("name", ["grad_output", "output"])
def test_a_tensor_of_another_shape_is_named(k, name):
    call = dict.fromkeys(["input", "grad_output"], torch.zeros(2, 3)) | {name: torch.zeros(3)}
    with pytest.raises(kiln.InvalidArgumentError, match=rf"^{name} has shape \[3\]; .*\[2, 3\]"):
        k.ops.erfinv_backward(**call)


@needs_gpu
@each_float
def test_tensors_need_not_be_aligned(k, dtype):
    x, g = uniform(9001, -0.99, 0.99, dtype), uniform(9001, -2, 2, dtype, seed=1)
    assert_is_gradient(k.ops.erfinv_backward(misaligned(x), g.cuda()), x, g)


@needs_gpu
def test_a_huge_tensor_is_right_to_its_last_element(k):
    x = torch.empty(HUGE, dtype=torch.float16, device="cuda").uniform_(-0.99, 0.99)
    g = torch.empty_like(x).uniform_(1, 2)
    tensors = (x, g, k.ops.erfinv(x), k.ops.erfinv_backward(x, g))
    for part, weights, y, gradient in zip(*(t.split(CHUNK) for t in tensors), strict=True):
        wide = part.double()
        for ours, exact in [(y, wide.erfinv()), (gradient, gradient_of(wide, weights))]:
            assert ((ours - exact).abs() <= 2.0**-10 * exact.abs() + 2.0**-24).all()
