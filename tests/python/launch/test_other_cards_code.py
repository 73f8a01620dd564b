"""The plans and the code that other cards get, run on this GPU. The driver assembles their PTX."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from devices import NO_GPU

import kiln

pytestmark = NO_GPU
SUMS = ("logsumexp_positive", "logsumexp_negative")
each_card = pytest.mark.parametrize("arch", ["sm_75", "sm_80", "sm_86", "sm_120"])


def posing(k, arch, folder, op, tensors, **settings):
    k.export(op, folder, **tensors, **settings, arch=arch)
    exported, own = kiln.load(folder), k.device.arch
    plan = exported._plans[own] = exported._plans[arch]
    images = k.compile(op, **tensors, **settings, arch=arch).images
    for cubin, image in zip(plan.cubins, images, strict=True):
        cubin.code = re.sub(r"\.target \w+", f".target {own}", image.ptx).encode() + b"\0"
    return exported


def circle_case(rows, width, dtype, pairs):
    x = F.normalize(torch.randn(rows, width, device="cuda")).to(dtype)
    return {"features": x, "labels": torch.randint(rows // 8, (rows,), device="cuda")}, pairs


@each_card
def test_circle_loss_agrees_with_this_cards_own(k, tmp_path, arch):
    def check(number, case):
        tensors, pairs = case
        settings = {"pairs": pairs, "gamma": 16}
        forward = posing(
            k, arch, tmp_path / f"{number}", "circle_loss", tensors, **settings, extra_outputs=SUMS
        )
        found = forward(**tensors)
        wanted = k.prepare("circle_loss", **tensors, **settings, extra_outputs=SUMS)(**tensors)
        tensors |= {"grad_output": found[0] * 0 + 1, **dict(zip(SUMS, found[1:], strict=True))}
        twin = "circle_loss_backward"
        gradient = posing(k, arch, tmp_path / f"{number}b", twin, tensors, **settings)(**tensors)
        exact = k.prepare(twin, **tensors, **settings)(**tensors)
        tolerance = {2: 1e-2, 4: 2e-5, 8: 1e-12}[exact.itemsize]
        torch.testing.assert_close(found[0], wanted[0], rtol=tolerance, atol=0)
        assert (gradient - exact).abs().max() <= tolerance * exact.abs().max()

    cases = [
        circle_case(250, 512, torch.float32, "all"),
        circle_case(2100, 300, torch.float32, "upper"),
        circle_case(2100, 128, torch.bfloat16, "all"),
        circle_case(2100, 320, torch.float16, "per_anchor"),
        circle_case(300, 70, torch.float64, "per_anchor"),
    ]
    with ThreadPoolExecutor() as pool:
        list(pool.map(check, range(len(cases)), cases))


@each_card
def test_the_other_ops_agree_with_pytorch(k, tmp_path, arch):
    x, target = torch.rand(2, 8, 3, 50, 60, device="cuda") * 0.8 + 0.1
    pooled, indices = F.max_pool2d(x, 2, return_indices=True)
    samples = torch.rand(8, 3, 2, device="cuda")
    halves = {"input": x.bfloat16(), "target": target.bfloat16()}
    for op, tensors, settings, wanted in [
        ("erfinv", {"input": x.bfloat16()}, {}, x.bfloat16().erfinv()),
        ("kl_div", halves, {}, F.kl_div(*map(torch.Tensor.float, halves.values())).bfloat16()),
        (
            "gaussian_nll_loss",
            {"input": x, "target": target, "var": x},
            {},
            F.gaussian_nll_loss(x, target, x),
        ),
        (
            "max_unpool2d",
            {"input": pooled, "indices": indices},
            {"kernel_size": 2},
            F.max_unpool2d(pooled, indices, 2),
        ),
        (
            "fractional_max_pool2d",
            {"input": x, "random_samples": samples},
            {"kernel_size": 2, "output_size": 30, "convention": "torch"},
            F.fractional_max_pool2d(x, 2, 30, _random_samples=samples),
        ),
    ]:
        run = posing(k, arch, tmp_path / op, op, tensors, **settings)
        torch.testing.assert_close(run(**tensors), wanted)
