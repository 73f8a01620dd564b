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


ON_A_GPU = """
__global__ void stream(const float4* x, float4* y) {
  y[blockIdx.x * 256 + threadIdx.x] = x[blockIdx.x * 256 + threadIdx.x];
}

__global__ void clash(float* y) {
  __shared__ volatile float tile[1024];
  tile[threadIdx.x % 32 * 32] = 1;
  float sum = 0;
  for (int i = 0; i < 1000; ++i) sum += tile[threadIdx.x % 32 * 32];
  y[blockIdx.x * 256 + threadIdx.x] = sum;
}
"""


def counted(result):
    if result.device.emulated:
        pytest.skip("needs a GPU")
    if not result.counters:
        assert result.diagnosis.startswith("The GPU gives no counters: ")
        pytest.skip(result.diagnosis)
    return result.counters


def test_a_gpu_counts_each_launchs_traffic_and_conflicts(k):
    if k.device.emulated:
        pytest.skip("needs a GPU")
    big = {"shape": 1 << 27}
    job = kiln.Job(
        ON_A_GPU,
        buffers={"x": big | {"init": "rand"}, "y": big | {"output": True}},
        step=[
            {"fill": "y", "value": 0},
            {"launch": "clash", "grid": 16, "block": 256, "args": ["y"]},
            {"launch": "stream", "grid": 1 << 17, "block": 256, "args": ["x", "y"]},
        ],
    )
    result = k.bench(job, samples=3, profile=True)
    clash, stream = counted(result)
    assert (clash.kernel, stream.kernel) == ("clash", "stream")
    assert clash.bank_conflicts == pytest.approx(16 * 8 * 1001 * 31, rel=0.02)
    assert stream.dram_bytes == pytest.approx(1 << 30, rel=0.1)
    assert (stream.stall, stream.tensor_use < 0.01) == ("long_scoreboard", True)
    assert clash.occupancy < 0.3 < stream.occupancy
    assert result.diagnosis.startswith("stream is bound by DRAM")
    assert not k.bench(job, samples=3).counters


def test_a_gpu_counts_an_ops_use_of_the_tensor_cores(k):
    if k.device.emulated:
        pytest.skip("needs a GPU")
    arguments = k.randn((4096, 512), "bfloat16"), k.randint(4096, high=512)
    for _ in range(2):
        *_, product = counted(k.bench("circle_loss", *arguments, samples=3, profile=True))
        assert (product.kernel, product.tensor_use > 0.1) == ("triangle_loss", True)
