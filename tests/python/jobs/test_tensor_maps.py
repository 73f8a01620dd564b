"""TMA descriptors as arguments."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from servers import ROOT, server_program

import kiln

JOB_FILE = ROOT / "examples/jobs/tma_transpose.toml"
# It shows a box as it lies in shared memory.
SOURCE = """
#include <cuda.h>
__global__ void peek(const __grid_constant__ CUtensorMap map, int row, int column, float* box) {
  alignas(1024) __shared__ float held[8 * 32];
  __shared__ unsigned long long done;
  const unsigned to = __cvta_generic_to_shared(held), barrier = __cvta_generic_to_shared(&done);
  asm volatile(
      "{ .reg .pred p; mbarrier.init.shared.b64 [%1], 1; fence.proxy.async;"
      "mbarrier.arrive.expect_tx.shared.b64 _, [%1], 1024;"
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%2, {%3, %4}], [%1];"
      "again: mbarrier.try_wait.parity.shared.b64 p, [%1], 0; @!p bra again; }"
      :: "r"(to), "r"(barrier), "l"(&map), "r"(column), "r"(row) : "memory");
  for (int i = 0; i < 8 * 32; ++i) box[i] = held[i];
}
"""
X = np.arange(20 * 40, dtype=np.float32).reshape(20, 40) + 1


def peeking(argument, row=0, column=0):
    step = {"launch": "peek", "grid": 1, "block": 1, "args": [argument, row, column, "box"]}
    return kiln.Job(SOURCE, buffers={"x": {}, "box": {"shape": [8, 32], "output": True}}, step=step)


@pytest.fixture
def hopper(k):
    if k.device.emulated or int(k.device.arch[3:]) < 90:
        pytest.skip("needs a GPU with TMA")
    return k


def test_a_box_is_read_with_zeros_past_the_edges(hopper):
    peek, box = hopper.load_inline(SOURCE).peek[1, 1], np.zeros((8, 32), np.float32)
    peek(kiln.TensorMap(X.copy(), box=(8, 32)), 16, 12, box)
    np.testing.assert_array_equal(box, np.pad(X[16:, 12:], ((0, 4), (0, 4))))


def test_a_swizzle_permutes_each_rows_pieces(hopper):
    box = hopper.run(peeking({"tensor_map": "x", "box": [8, 32], "swizzle": 128}), x=X)["box"]
    pieces = X[:8, :32].reshape(8, 8, 4)
    wanted = [[pieces[row, piece ^ row] for piece in range(8)] for row in range(8)]
    np.testing.assert_array_equal(box.reshape(8, 8, 4), wanted)


def test_a_part_of_a_buffer_is_mapped_by_its_strides(hopper):
    part = {"tensor_map": "x", "offset": 44, "shape": [5, 30], "strides": [80, 1], "box": [8, 32]}
    box = hopper.run(peeking(part), x=X)["box"]
    np.testing.assert_array_equal(box, np.pad(X[1:11:2, 4:34], ((0, 3), (0, 2))))


def test_the_example_is_tuned_prepared_and_exported(hopper, tmp_path):
    job, x = kiln.Job.from_file(JOB_FILE), torch.randn(1000, 520, device="cuda")
    tuned = hopper.tune(job, x=x, expect={"y": x.T.contiguous()})
    assert {trial.status for trial in tuned.trials} == {"ok"}
    hopper.export(job, tmp_path, x=x)
    for run in (hopper.prepare(job, x=x), kiln.load(tmp_path)):
        for given in (x, x + 1):
            assert torch.equal(run(x=given)["y"], given.T)


def test_both_clients_read_the_examples_file_alike(k):
    command = [Path(server_program()).with_name("kiln"), "compile", JOB_FILE, "--arch", "sm_90"]
    assert "tma_transpose" in subprocess.check_output([*command, "--untuned"], text=True)
    (kernel,) = k.compile(kiln.Job.from_file(JOB_FILE), arch="sm_90").images[0].kernels
    assert [one.bytes for one in kernel.parameters] == [128, 128]
    refused = subprocess.run([*command, "n=30"], capture_output=True, text=True)
    assert "has the strides [30, 1]" in refused.stderr


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"box": [32]}, r"the box \[32\]; expected 2 extents"),
        ({"box": [300, 32]}, "extents of 1 to 256"),
        ({"box": [8, 30]}, "the last a multiple of 16 bytes"),
        ({"swizzle": 64}, "rows of at most its swizzle, 64 bytes"),
        ({"swizzle": 16}, "expected 0, 32, 64 or 128"),
        ({"shape": [25, 30]}, r"the strides \[30, 1\]"),
        ({"strides": [40, 2]}, "1 for the last axis"),
        ({"shape": [21, 40]}, "ends within the buffer"),
        ({"offset": 4}, "ends within the buffer"),
        ({"offset": 1, "shape": [2, 40]}, "starts at byte 4"),
        ({"shape": [0, 40]}, "one to five axes"),
        ({"tensor_map": "z"}, "no buffer"),
    ],
)
def test_a_map_that_breaks_a_rule_is_refused_by_name(k, keys, words):
    with pytest.raises(kiln.InvalidArgumentError, match=words):
        k.compile(peeking({"tensor_map": "x", "box": [8, 32]} | keys), x=X, arch="sm_90")


def test_it_needs_a_card_with_the_engine_and_a_parameter_of_its_type(k, tmp_path):
    mapped = {"tensor_map": "x", "box": [8, 32]}
    with pytest.raises(kiln.InvalidArgumentError, match="needs sm_90 or later"):
        k.compile(peeking(mapped), x=X, arch="sm_80")
    with pytest.raises(kiln.InvalidArgumentError, match=r"`int row`, is given a tensor map"):
        k.export(peeking(mapped, row=mapped), tmp_path, x=X, arch="sm_90")


def test_the_emulator_says_that_it_cannot(server):
    with kiln.connect(server.address, device="cpu") as k:
        launch = k.load_inline(SOURCE).peek[1, 1]
        with pytest.raises(kiln.Error, match=r"needs a GPU|emulator"):
            launch(kiln.TensorMap(X.copy(), box=(8, 32)), 0, 0, np.zeros(256, np.float32))
