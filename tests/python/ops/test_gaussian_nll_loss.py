"""With the gradients of three inputs to share out, this also tests the sums over broadcast axes."""

import math
import random

import pytest
import torch
from accuracy import FLOATS, each_float
from elementwise import (
    Loss,
    assert_each_accurate,
    every_combination,
    random_shapes,
    subnormal,
    uniform,
)
from torch.nn import functional

import kiln

NAMES = ("input", "target", "var")


def losses(x, t, var, **attributes):
    return functional.gaussian_nll_loss(x, t, var, reduction="none", **attributes)


def magnitudes(x, t, var, full=False, eps=1e-6):
    c, d = var.clamp_min(eps), (x - t).abs()
    loss = (c.log().abs() + d * d / c + full * math.log(2 * math.pi)) / 2
    return loss, d / c, d / c, (1 / c + (d / c) ** 2) / 2


GAUSSIAN = Loss("gaussian_nll_loss", NAMES, losses, magnitudes)


def draw(shapes, dtype=torch.float32, seed=0):
    ranges = [(-1, 1), (-1, 1), (0.25, 2)]
    return [uniform(shapes[i], *ranges[i], dtype, seed + i) for i in range(3)]


@each_float
def test_gradients_are_accurate_with_any_tail(k, dtype):
    for shape in [(), (1,), (7, 3), (2048,), (37, 331)]:
        for reduction in ["none", "sum", "mean"]:
            GAUSSIAN.check_backward(k, draw([shape] * 3, dtype), reduction)


@pytest.mark.parametrize("seed", range(10))
def test_random_calls_agree_with_pytorch(k, seed):
    choose = random.Random(seed)
    shapes = random_shapes(choose, 3)
    shapes[2] = (1,) * (4 - len(shapes[2])) + shapes[2]  # so that it is never read as per row
    inputs = draw(shapes, choose.choice(FLOATS), seed)
    reduction = choose.choice(["none", "sum", "mean"])
    attributes = {"full": choose.random() < 0.5, "eps": choose.choice([1e-6, 0.5])}
    GAUSSIAN.check_forward(k, inputs, reduction, **attributes)
    GAUSSIAN.check_backward(k, inputs, reduction, **attributes)


# Each holds tiny and large numbers of sums and of terms, in rows of whole packs and in odd ones.
PLANES = [(2, 8), (3, 4104), (4100, 8), (130, 264), (3, 3), (2, 1031), (5003, 3), (67, 129)]
CUBES = [(2, 3, 8), (3, 700, 8), (70, 5, 24), (5, 3, 1032), (300, 3, 3), (3, 300, 5), (7, 40, 33)]
PATTERNS = {
    "scalar": [(shape, ()) for shape in PLANES],
    "rows": [(shape, (shape[0], 1)) for shape in PLANES],
    "columns": [(shape, (1, shape[1])) for shape in PLANES],
    "middle": [(shape, (shape[0], 1, shape[2])) for shape in CUBES],
    "channels": [(shape, (1, shape[1], 1)) for shape in CUBES],
    "alternate": [((3, 5, 7, 2, 8), (3, 1, 7, 1, 8)), ((3, 5, 7, 2, 8), (1, 5, 1, 2, 1))],
}


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_broadcast_variance_has_its_gradient_summed(k, pattern):
    for shape, var in PATTERNS[pattern]:
        GAUSSIAN.check_backward(k, draw([shape, shape, var]), "mean")


@pytest.mark.parametrize("dtype", FLOATS[1:], ids=str)
def test_two_gradients_share_a_sum_and_the_third_has_its_own(k, dtype):
    GAUSSIAN.check_backward(k, draw([(600, 1), (1, 40), (1, 40)], dtype), "none")


@pytest.mark.parametrize(
    "config",
    [
        {"BLOCK": 512, "UNROLL": 1, "BLOCKS_PER_SM": 4},
        {"BLOCK": 128, "UNROLL": 2, "BLOCKS_PER_SM": 64},
    ],
    ids=str,
)
def test_tunables_leave_the_gradients_accurate(k, config):
    GAUSSIAN.check_backward(k, draw([(5, 1), (5, 9000), (1, 9000)]), "sum", config)
    GAUSSIAN.check_backward(k, draw([(3000, 1), (3000, 12), (1, 12)]), "sum", config)


def test_sums_have_the_same_bits_on_every_run(k):
    inputs = draw([(2000, 1), (2000, 64), (1, 64)])
    first, *others = (k.ops.gaussian_nll_loss_backward(*inputs, 1.0) for _ in range(5))
    for other in others:
        assert all(map(torch.equal, first, other))


def test_a_sum_does_not_drift_over_a_million_equal_terms(k):
    shape = (1000, 1024)
    inputs = [torch.full(shape, 0.3), torch.zeros(shape), torch.tensor(0.7)]
    GAUSSIAN.check_backward(k, inputs, "mean")


@pytest.mark.parametrize("need", [["input"], ["target"], ["var"], ["input", "var"]], ids="+".join)
def test_only_the_gradients_that_are_needed_are_given(k, need):
    GAUSSIAN.check_backward(k, draw([(6, 40), (6, 40), (6, 1)]), "mean", need=need)


def test_a_variance_per_row_has_a_gradient_per_row_and_a_warning_if_in_doubt(k):
    leaves = [x.requires_grad_() for x in draw([(8, 8), (8, 8), (8,)])]
    wanted = torch.autograd.grad(functional.gaussian_nll_loss(*leaves), leaves)
    with pytest.warns(kiln.KilnWarning, match="one variance per row"):
        gradients = k.ops.gaussian_nll_loss_backward(*(x.detach() for x in leaves), 1.0)
    torch.testing.assert_close(tuple(gradients), wanted)


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
def test_an_input_that_broadcasts_to_nothing_has_a_zero_gradient(k, reduction):
    gradients = GAUSSIAN.check_backward(k, draw([(0, 3), (3,), ()]), reduction)
    assert (gradients["grad_target"].tolist(), gradients["grad_var"].item()) == ([0, 0, 0], 0)


def test_each_gradient_keeps_the_type_of_its_input(k):
    inputs = draw([(50, 24), (50, 24), (1, 24)])
    dtypes = [torch.float16, torch.float64, torch.bfloat16]
    GAUSSIAN.check_backward(k, list(map(torch.Tensor.to, inputs, dtypes)), "none")


@each_float
@pytest.mark.parametrize("eps", [2.0**-10, 0])
def test_zero_subnormal_and_infinite_values_give_what_pytorch_does(k, dtype, eps):
    values = [0, -0.0, subnormal(dtype), 1.5, math.inf, -math.inf, math.nan]
    *inputs, g = every_combination(dtype, values, values, [0, 2, math.inf, math.nan], [1.5, 0])
    gradients = k.ops.gaussian_nll_loss_backward(*inputs, g, eps=eps, reduction="none")
    exact = GAUSSIAN.exact(inputs, g, "none", {"eps": eps})
    for gradient, (wanted, scale) in zip(gradients, exact[1:], strict=True):
        assert_each_accurate(gradient, wanted, scale)


def test_a_subnormal_variance_is_divided_by_without_overflow(k):
    tiny = torch.tensor(2.0**-140)
    gradients = k.ops.gaussian_nll_loss_backward(tiny, torch.zeros(()), tiny, 2.0**-20, eps=0)
    assert [x.item() for x in gradients] == [2.0**-20, -(2.0**-20), 2.0**119]


@pytest.mark.parametrize(
    ("var", "loss", "gradients"),
    [(2, 0.596574, [0.5, -0.5, 0.125]), (0, 499993.09, [1e6, -1e6, -4.999995e11])],
)
def test_the_gradient_passes_through_the_clamp(k, var, loss, gradients):
    inputs = torch.tensor([1.0, 0, var]).unbind()
    assert k.ops.gaussian_nll_loss(*inputs).item() == pytest.approx(loss, rel=1e-6)
    ours = [x.item() for x in k.ops.gaussian_nll_loss_backward(*inputs, 1.0)]
    assert ours == pytest.approx(gradients, rel=3e-7)


def test_a_variance_may_repeat_along_two_axes_which_pytorch_refuses(k):
    inputs = [torch.ones(4, 3, 2, 2), torch.zeros(4, 3, 2, 2), torch.ones(4, 3, 1, 1)]
    assert k.ops.gaussian_nll_loss(*inputs) == 0.5
    assert not GAUSSIAN.check_backward(k, inputs, "mean")["grad_var"].any()


@pytest.mark.parametrize("var", [(130, 264), (130, 1), (1, 264)], ids=str)
@pytest.mark.parametrize("need_var", [True, False])
def test_the_first_negative_variance_is_named(k, var, need_var):
    inputs = draw([(130, 264), (130, 264), var])
    flat = inputs[2].view(-1)
    for index in [len(flat) - 1, 77, 0]:
        flat[index] = -0.5
        with pytest.raises(kiln.BadDataError, match=r"-0\.5.*cannot be negative") as caught:
            k.ops.gaussian_nll_loss_backward(*inputs, 1.0, need_var=need_var)
        assert (caught.value.subject, caught.value.index) == ("var", index)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"var": torch.ones(4)}, r"var has shape \[4\]"),
        ({"eps": -1}, "eps is -1"),
        ({"grad_output": torch.ones(2, 3)}, r"grad_output has shape \[2, 3\]; expected \[\]"),
        ({f"need_{name}": False for name in NAMES}, "all false"),
    ],
)
def test_a_wrong_call_names_its_fault(k, changes, words):
    call = dict.fromkeys(NAMES, torch.ones(2, 3)) | {"grad_output": 1.0}
    with pytest.raises(kiln.InvalidArgumentError, match=words):
        k.ops.gaussian_nll_loss_backward(**call | changes)
