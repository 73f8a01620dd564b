import math
import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from accuracy import FLOATS, assert_accurate, each_float
from elementwise import (
    CHUNK,
    HUGE,
    Loss,
    assert_each_accurate,
    every_combination,
    misaligned,
    needs_gpu,
    random_shapes,
    subnormal,
    uniform,
)
from torch.nn import functional

import kiln

GOLDEN = Path(__file__).parent / "golden"
REDUCTIONS = ["none", "sum", "mean", "batchmean"]
FORMULAS = [{"convention": "paddle"}, {"convention": "torch"}, {"log_target": True}]
each_formula = pytest.mark.parametrize("formula", FORMULAS, ids=["paddle", "torch", "log_target"])


def losses(x, t, log_target=False, convention="paddle"):
    if log_target or convention == "torch":
        return functional.kl_div(x, t, reduction="none", log_target=log_target)
    # Paddle has no halves, broadcasting or gradient of the target. Its own results are below.
    x, t = x.where(~(t <= 0), 0), t.where(~(t <= 0), 1)
    return t * (t.log() - x)


def magnitudes(x, t, log_target=False, **_):
    weight, log = (t.exp(), t) if log_target else (t.abs(), t.where(t > 0, 1).log())
    gap = log.abs() + x.abs()
    return weight * gap, weight, (gap + 1) * (weight if log_target else 1)


KL_DIV = Loss("kl_div", ("input", "target"), losses, magnitudes)


def draw(shapes, dtype=torch.float32, seed=0):
    return [uniform(shapes[0], -5, 0, dtype, seed), uniform(shapes[1], 0.01, 1, dtype, seed + 1)]


@each_float
def test_loss_and_gradients_are_accurate_with_any_tail(k, dtype):
    for shape in [(), (1,), (7, 3), (2048,), (37, 331)]:
        for reduction in ["none", "batchmean"]:
            KL_DIV.check_forward(k, draw([shape, shape], dtype), reduction)
            KL_DIV.check_backward(k, draw([shape, shape], dtype), reduction)


@pytest.mark.parametrize("seed", range(12))
def test_random_calls_agree_with_pytorch(k, seed):
    choose = random.Random(seed)
    inputs = draw(random_shapes(choose, 2), choose.choice(FLOATS), seed)
    reduction, formula = REDUCTIONS[seed % 4], FORMULAS[seed % 3]
    KL_DIV.check_forward(k, inputs, reduction, **formula)
    KL_DIV.check_backward(k, inputs, reduction, **formula)


@pytest.mark.filterwarnings("ignore:reduction")
@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_reductions_are_pytorchs_own_even_when_empty_or_broadcast(k, reduction):
    for shapes in [[(), ()], [(0, 3), (0, 3)], [(3, 0), (3, 1)], [(3,), (0, 3)], [(4,), (6, 4)]]:
        x, t = (leaf.requires_grad_() for leaf in draw(shapes))
        wanted = functional.kl_div(x, t, reduction=reduction)
        ones = torch.ones_like(wanted)
        given = (x.detach(), t.detach())
        output = k.ops.kl_div(*given, reduction, convention="torch")
        gradients = k.ops.kl_div_backward(*given, ones, reduction, convention="torch")
        torch.testing.assert_close(output, wanted.detach(), equal_nan=True)
        torch.testing.assert_close(tuple(gradients), torch.autograd.grad(wanted, (x, t), ones))


@each_float
@each_formula
def test_zero_negative_subnormal_and_infinite_values_follow_the_convention(k, dtype, formula):
    values = [-1, -0.0, 0, subnormal(dtype), 0.5, 1, math.inf, -math.inf, math.nan]
    x, t, g = every_combination(dtype, values, values, [1.5, 0])
    results = [
        k.ops.kl_div(x, t, "none", **formula),
        *k.ops.kl_div_backward(x, t, g, "none", **formula),
    ]
    exact = KL_DIV.exact([x, t], g, "none", formula)
    if formula.get("convention") == "paddle":
        # Autograd through the stand-in would make inf / inf of an infinite target.
        x, t, g = x.double(), t.double(), g.double()
        exact[2] = (torch.where(t <= 0, 0, g * (t.log() + 1 - x)), exact[2][1])
    for result, (wanted, scale) in zip(results, exact, strict=True):
        assert_each_accurate(result, wanted, scale)


def assert_agrees_with_paddle(k, path):
    with np.load(path) as arrays:
        cases = [name.removesuffix(" results") for name in arrays if name.endswith("results")]
        assert len(cases) == 22
        for case in cases:
            _, reduction, flag = case.split()
            x, t, grad_input = torch.from_numpy(arrays[f"{case} elements"])
            output, g = torch.from_numpy(arrays[f"{case} results"])
            formula = {"log_target": flag == "True"}
            scales = [scale for _, scale in KL_DIV.exact([x, t], g, reduction, formula)]
            ours = k.ops.kl_div(x, t, reduction, **formula)
            assert_each_accurate(ours, output.double(), scales[0])
            ours = k.ops.kl_div_backward(x, t, g, reduction, **formula).grad_input
            assert_each_accurate(ours, grad_input.double(), scales[1])


def test_the_default_convention_agrees_with_paddles_recorded_results(k):
    assert_agrees_with_paddle(k, GOLDEN / "kl_div.npz")


@pytest.mark.skipif(
    os.environ.get("KILN_TEST_ALL") != "1", reason="needs paddlepaddle: run scripts/test --all"
)
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_default_convention_agrees_with_paddle_itself(k, tmp_path, seed):
    path = tmp_path / "kl_div.npz"
    subprocess.run([sys.executable, GOLDEN / "make_kl_div.py", path, str(seed)], check=True)
    assert_agrees_with_paddle(k, path)


def test_a_negative_target_gives_zero_or_with_torch_nan(k):
    minus_one = torch.tensor(-1.0)
    assert k.ops.kl_div(minus_one, minus_one) == 0
    assert k.ops.kl_div(minus_one, minus_one, convention="torch").isnan()


@pytest.mark.parametrize("convention", ["paddle", "torch"])
def test_a_zero_target_ignores_a_very_unlikely_input(k, convention):
    given = (torch.tensor([0.0, -700]), torch.tensor([1.0, 0]))
    attributes = {"reduction": "batchmean", "convention": convention}
    assert k.ops.kl_div(*given, **attributes) == 0
    gradients = k.ops.kl_div_backward(*given, torch.tensor(1.0), **attributes)
    assert gradients.grad_input.tolist() == [-0.5, 0]


def test_mixed_types_promote_and_each_gradient_keeps_its_own(k):
    x, t = uniform((9, 40), -5, 0, torch.float16), uniform((9, 40), 0.1, 1, torch.bfloat16, 1)
    assert KL_DIV.check_forward(k, [x, t], "sum").dtype == torch.float32
    KL_DIV.check_backward(k, [x, t], "none")
    scalar = torch.tensor(0.25, dtype=torch.float64)
    assert KL_DIV.check_forward(k, [x, scalar], "none").dtype == torch.float16
    KL_DIV.check_backward(k, [x, scalar], "sum", need=["input"])


def test_an_integer_target_has_a_gradient_of_the_results_type(k):
    x, one_hot = uniform((3, 3), -5, 0), torch.eye(3, dtype=torch.int64)
    torch.testing.assert_close(k.ops.kl_div(x, one_hot, "sum"), -x.trace())
    gradients = k.ops.kl_div_backward(x, one_hot, 1, "sum")
    torch.testing.assert_close(tuple(gradients), (-torch.eye(3), torch.eye(3) * (1 - x)))


def test_tunables_leave_the_loss_accurate(k):
    inputs = draw([(67, 301), (67, 301)])
    KL_DIV.check_forward(k, inputs, "sum", {"BLOCK": 512, "UNROLL": 4, "BLOCKS_PER_SM": 2})
    KL_DIV.check_forward(k, inputs, "sum", {"BLOCK": 128, "UNROLL": 1, "BLOCKS_PER_SM": 32})


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"target": torch.ones(4)}, r"target has shape \[4\]; expected \[2, 3\]"),
        ({"reduction": "average"}, "reduction.*average"),
        ({"convention": "jax"}, "convention.*jax"),
        ({"input": torch.ones(3, dtype=torch.int32), "target": 1}, "input is int32"),
        ({"grad_output": torch.ones(1)}, r"grad_output has shape \[1\]; expected \[\]"),
        ({"reduction": "none"}, r"grad_output has shape \[\]; expected \[2, 3\]"),
        ({"need_input": False, "need_target": False}, "need_input, need_target are all false"),
    ],
)
def test_a_wrong_call_names_its_fault(k, changes, words):
    call = {"input": torch.ones(2, 3), "target": torch.ones(2, 3), "grad_output": 1.0}
    with pytest.raises(kiln.InvalidArgumentError, match=words):
        k.ops.kl_div_backward(**call | changes)


@pytest.mark.parametrize("target", [(2**16, 2**16), (2**16, 1), (2**16,)], ids=str)
def test_a_backward_with_64_bit_indices_keeps_its_arrays_out_of_local_memory(k, target):
    inputs = [kiln.Spec(shape, "bfloat16") for shape in [(2**16, 2**16), target, ()]]
    compiled = k.compile("kl_div_backward", *inputs, arch="sm_75")
    (image,) = compiled.images
    assert "ld.global.nc" in image.ptx
    assert ".local" not in image.ptx


@needs_gpu
@each_float
def test_tensors_need_not_be_aligned(k, dtype):
    inputs, g = draw([(33, 256), (256,)], dtype), uniform((33, 256), -2, 2, dtype)
    x, t, moved = map(misaligned, [*inputs, g])
    results = [k.ops.kl_div(x, t, "none"), *k.ops.kl_div_backward(x, t, moved, "none")]
    for result, exact in zip(results, KL_DIV.exact(inputs, g, "none", {}), strict=True):
        assert_accurate(result, *exact)


@needs_gpu
def test_a_huge_sum_counts_every_element(k):
    x = torch.empty(HUGE, device="cuda").uniform_(-5, -1)
    t = torch.empty(HUGE, device="cuda").uniform_(0.5, 1)
    parts = zip(x.split(CHUNK), t.split(CHUNK), strict=True)
    exact = sum(losses(a.double(), b.double()).sum() for a, b in parts)
    assert_accurate(k.ops.kl_div(x, t, "mean"), exact / HUGE, exact / HUGE)

    # Rounding would hide a few lost terms there. Here each of these has a bit of the sum to itself.
    places = [0, 2**31 - 1, 2**31, 2**31 + 1, HUGE - 2, HUGE - 1]
    t.zero_()
    for bit, place in enumerate(places):
        x[place], t[place] = -(2.0**bit), 1
    assert k.ops.kl_div(x, t, "sum").item() == 2 ** len(places) - 1


@needs_gpu
@pytest.mark.parametrize("axis", [0, 1])
def test_a_huge_gradient_is_stored_and_summed_to_the_last_element(k, axis):
    shape = (2**15 + 1, 2**16 + 4)
    t = torch.empty(shape, device="cuda").random_(1, 4)
    x = torch.zeros_like(t.narrow(axis, 0, 1))
    gradients = k.ops.kl_div_backward(x, t, 1.0, "sum")
    # Sums of small integers are exact in any order.
    assert torch.equal(gradients.grad_input, -t.sum(axis, keepdim=True))
    for ours, part in zip(gradients.grad_target.split(2048), t.split(2048), strict=True):
        assert (ours - (part.log() + 1)).abs().max() <= 4 * 2.0**-23
