"""Every op on the architectures that are not at hand: compiled, held to their limits, emulated."""

import itertools
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from op_cases import CASES, plain_circle_loss, with_gradients
from servers import ROOT, Server

import kiln
import kiln.torch
from kiln import Spec

ARCHITECTURES = [f"sm_{number}" for number in (75, 80, 86, 89, 90, 100, 120)]
FLOATS = ["float32", "bfloat16", "float16", "float64"]
EVERYTHING = bool(os.environ.get("KILN_TEST_ALL"))


@pytest.fixture(scope="module", params=ARCHITECTURES)
def card(request, tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("card") / "log", "--device", f"cpu:{request.param}")
    with kiln.connect(server.address) as k:
        yield request.param, k, server
    server.kill()


def circle_calls(dtypes):
    """A call for each tiling that the planners choose by default."""
    for (rows, width, pairs), dtype in zip(
        [
            (256, 512, "all"),
            (256, 64, "upper"),
            (4096, 512, "all"),
            (4096, 128, "all"),
            (256, 512, "per_anchor"),
            (4096, 512, "per_anchor"),
            (256, None, "all"),
        ],
        dtypes,
        strict=False,
    ):
        given = {"features" if width else "similarities": Spec((rows, width or rows), dtype)}
        given |= {"labels": Spec((rows,), "int64"), "pairs": pairs}
        yield "circle_loss", given
        kept = Spec((rows,) if pairs == "per_anchor" else (), "float64")
        given = given | {"logsumexp_positive": kept, "logsumexp_negative": kept}
        yield "circle_loss_backward", given | {"grad_output": Spec((), dtype)}


def test_circle_loss_compiles_and_fits(card):
    arch, k, _ = card
    # By default the types take turns among the tilings, from another start on each card.
    starts = range(4) if EVERYTHING else [ARCHITECTURES.index(arch)]
    turns = [itertools.islice(itertools.cycle(FLOATS), start, None) for start in starts]
    calls = [call for dtypes in turns for call in circle_calls(dtypes)]
    calls.append(next(circle_calls(["float32"])))  # A small batch of it has a kernel of its own.
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda call: k.compile(call[0], arch=arch, **call[1]), calls))
    images = [image for result in results for image in result.images]
    assert all(image.cubin.startswith(b"\x7fELF") for image in images)
    paths = (ROOT / "kernel_sources/circle_loss").rglob("*.cu")
    sources = {path.name for path in paths if arch == "sm_90" or path.parent.name != "hopper"}
    assert {image.name.rpartition("/")[2] for image in images} == sources


@pytest.mark.parametrize("card", ["sm_86"], indirect=True)
def test_a_given_configuration_need_suit_only_the_target(card, tmp_path):
    k, wgmma = card[1], {"PRODUCT": 2}
    given = {"features": Spec((512, 512), "bfloat16"), "labels": Spec((512,), "int64")}
    (image,) = k.compile("circle_loss", **given, config=wgmma, arch="sm_90").images
    assert "wgmma.mma_async" in image.ptx
    k.export("circle_loss", tmp_path, **given, config=wgmma, arch="sm_90")
    assert (tmp_path / "sm_90/1.cubin").read_bytes() == image.cubin
    with pytest.raises(kiln.InvalidArgumentError, match="wgmma, which needs a Hopper GPU"):
        k.compile("circle_loss", **given, config=wgmma, arch="sm_80")


def test_every_op_gives_pytorchs_results(card):
    """The emulator's code goes through the card's assembler too."""
    arch, k, _ = card
    assert k.device.arch == arch.replace("sm", "compute")

    def check(name):
        ours, theirs, make = CASES[name]
        arguments = make(6, device="cpu")
        with kiln.torch.using(k):
            found = with_gradients(ours, arguments)
        torch.testing.assert_close(found, with_gradients(theirs, arguments), atol=1e-4, rtol=1e-4)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, CASES))


@pytest.mark.parametrize("card", ["sm_75"], indirect=True)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.bfloat16, 2e-2), (torch.float64, 1e-9)])
def test_turings_stand_ins_for_products_are_right(card, dtype, tolerance):
    x = F.normalize(torch.randn(70, 40)).to(dtype).requires_grad_()
    exact, labels = x.detach().double().requires_grad_(), torch.arange(70) % 5
    with kiln.torch.using(card[1]):
        loss = kiln.torch.circle_loss(x, labels, gamma=4)
    expected = plain_circle_loss(exact, labels)
    (gradient,), (wanted,) = torch.autograd.grad(loss, x), torch.autograd.grad(expected, exact)
    assert abs(loss - expected) <= tolerance * expected
    assert (gradient - wanted).norm() <= tolerance * wanted.norm()


@pytest.mark.parametrize(("card", "most"), [("sm_75", 64), ("sm_86", 99)], indirect=["card"])
def test_a_job_is_held_to_the_cards_shared_memory(card, most):
    arch, k, _ = card

    def job(shared):
        step = {"launch": "idle", "grid": [1], "block": [1], "shared": shared, "args": []}
        return kiln.Job("__global__ void idle() {}", buffers={}, step=step)

    assert k.run(job(most << 10)).device.name == f"PTX emulator as {arch}"
    with pytest.raises(kiln.InvalidArgumentError, match=f"0 to {most << 10}"):
        k.run(job((most << 10) + 1))
    with kiln.connect(device="cpu") as plain, pytest.raises(kiln.Error, match=f"0 to {most << 10}"):
        plain.compile(job((most << 10) + 1), arch=arch)


@pytest.mark.skipif(not EVERYTHING, reason="takes minutes for each; needs --all")
def test_the_ops_own_tests_pass(card):
    environment = os.environ | {"KILN_TEST_SERVER": card[2].address, "KILN_TEST_ALL": ""}
    command = [sys.executable, "-m", "pytest", "-q", "-k", "not opinfo", ROOT / "tests/python/ops"]
    subprocess.run(command, env=environment, check=True)
