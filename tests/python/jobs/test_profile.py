"""The emulator's counts, against figures that were worked out from the rules."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from servers import ROOT, server_program

import kiln

SOURCE = """
__global__ void gather(const T* x, T* y, int step) {
  const int i = threadIdx.x;
  const T value = x[i * step];
  y[i] = value;
}

__global__ void banked(T* y, int step) {
  __shared__ T tile[2048];
  for (int i = threadIdx.x; i < 2048; i += 64) tile[i] = y[0];
  __syncthreads();
  const T value = tile[threadIdx.x % 32 * step];
  __syncthreads();
  y[threadIdx.x + 1] = value;
}

__global__ void split(T* y, int width) {
  if (threadIdx.x / width % 2 == 0)
    atomicAdd((int*)y, 1);
}
"""


@pytest.fixture
def profiled(server):
    with kiln.connect(server.address, device="cpu") as k:

        def run(kernel, kind, line, *arguments):
            module = k.load_inline(SOURCE, defines={"T": kind})
            arrays = [np.zeros(4096, np.float64 if kind == "double" else np.float32)]
            result = getattr(module, kernel)[1, 64].bench(
                *(arrays + [arrays[0].copy()] * (kernel == "gather")), *arguments, profile=True
            )
            (found,) = (one for one in result.profile if one.place == f"kernel.cu:{line}")
            assert found.kernel.startswith(kernel)
            return found, result.diagnosis

        yield run


@pytest.mark.parametrize(
    ("kind", "step", "sectors", "excess"),
    [
        ("float", 0, 2, 0),
        ("float", 1, 8, 0),
        ("float", 2, 16, 8),
        ("float", 32, 64, 56),
        ("double", 1, 16, 0),
        ("double", 8, 64, 48),
    ],
)
def test_sectors_are_counted_for_each_warp(profiled, kind, step, sectors, excess):
    line, diagnosis = profiled("gather", kind, 4, step)
    assert (line.global_accesses, line.sectors, line.excess_sectors) == (2, sectors, excess)
    wanted = f"kernel.cu:4 is not coalesced: it moves {sectors / (sectors - excess):.1f} times"
    assert diagnosis.startswith(wanted if excess else "Every access is coalesced")


@pytest.mark.parametrize(
    ("kind", "step", "each"),
    [
        ("float", 0, 0),
        ("float", 1, 0),
        ("float", 2, 1),
        ("float", 32, 31),
        ("float", 33, 0),
        ("double", 1, 0),
        ("double", 2, 2),
        ("double", 16, 30),
    ],
)
def test_bank_conflicts_are_counted_and_a_broadcast_is_none(profiled, kind, step, each):
    line, diagnosis = profiled("banked", kind, 12, step)
    assert (line.shared_accesses, line.bank_conflicts) == (2, 2 * each)
    assert each < 30 or "kernel.cu:12 has bank conflicts" in diagnosis


@pytest.mark.parametrize(("width", "divergent"), [(1, 2), (32, 0), (48, 1)])
def test_only_a_branch_that_splits_a_warp_diverges(profiled, width, divergent):
    line, _ = profiled("split", "float", 18, width)
    assert (line.branches, line.divergent_branches) == (2, divergent)


def test_the_command_shows_a_profile_only_when_asked():
    command = [Path(server_program()).with_name("kiln"), "bench", "--device", "cpu"]
    command += [ROOT / "examples/jobs/matmul.toml", "m=64", "n=64", "k=32"]
    plain, asked = (
        json.loads(subprocess.check_output([*command, "--json", *more]))
        for more in ([], ["--profile"])
    )
    assert plain["profile"] == []
    text = subprocess.check_output([*command, "--profile"], text=True)
    assert asked["diagnosis"] in text and asked["profile"][0]["place"].startswith("matmul.cu:")
