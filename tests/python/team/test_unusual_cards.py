"""A server on a stand-in for the driver, whose card has no memory pools and runs no kernel."""

import os
from pathlib import Path

import numpy as np
import pytest
from certificates import write_tokens
from servers import server_program

import kiln
from kiln.v1 import kiln_pb2 as pb

DRIVER = Path(server_program()).parents[1] / "stand-in"
SOURCE = "__global__ void idle(const float* x) {} __global__ void faulty(const float* x) {}"
X = np.arange(4, dtype=np.float32)

pytestmark = pytest.mark.skipif(not DRIVER.exists(), reason="a bundle has no stand-in driver")


@pytest.fixture
def start(start_server, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(DRIVER), prepend=os.pathsep)
    return lambda *flags: start_server("--device", "cuda:0", *flags)


@pytest.fixture
def exclusive(monkeypatch):
    monkeypatch.setenv("CUDA_STAND_IN_LOCK", str(DRIVER / "libcuda.so.1"))


def launch(k, kernel, x=X):
    step = {"launch": kernel, "grid": [1], "block": [1], "args": ["x"]}
    buffers = {"x": {"shape": [4], "dtype": "float32"}}
    return k.run(kiln.Job(SOURCE, buffers=buffers, step=step, unchecked=True), x=x)


def test_a_card_without_pools_holds_tensors_and_counts_them(start):
    with kiln.connect(start().address) as k:
        large = np.arange(5_000_000, dtype=np.float32)
        resident = k.upload(large)
        assert np.array_equal(resident.numpy(), large)
        info = k._session.call("GetServerInfo", pb.GetServerInfoRequest(), pb.GetServerInfoResponse)
        assert info.devices[0].used_bytes >= large.nbytes


@pytest.mark.parametrize("code", [226, 721, 810])
def test_a_sticky_error_is_a_fault_and_its_worker_goes(start, monkeypatch, code):
    monkeypatch.setenv("CUDA_STAND_IN_FAULT", str(code))
    address = start().address
    with (
        kiln.connect(address) as k,
        pytest.raises(kiln.KernelFaultError, match=str(code)) as caught,
    ):
        launch(k, "faulty")
    assert caught.value.workspace_lost
    with kiln.connect(address) as k:
        assert launch(k, "idle").device.name == "Stand-in"


def test_an_exclusive_card_runs_its_owners_jobs_before_and_after_a_fault(
    start, exclusive, monkeypatch
):
    monkeypatch.setenv("CUDA_STAND_IN_FAULT", "700")
    server = start()
    for _ in range(2):
        with kiln.connect(server.address) as k:
            resident = k.upload(X)
            launch(k, "idle", resident)
            assert np.array_equal(resident.numpy(), X) and len(server.workers()) == 1
            with pytest.raises(kiln.KernelFaultError):
                launch(k, "faulty")
    assert "spare" not in server.log()


def test_an_exclusive_card_is_not_shared_by_a_teams_kernels_unasked(start, exclusive, tmp_path):
    token = write_tokens(tmp_path / "tokens", someone="user")["someone"]
    server = start("--tokens", str(tmp_path / "tokens"))
    with (
        kiln.connect(server.address, token=token) as k,
        pytest.raises(kiln.FailedPreconditionError, match=r"exclusive-process mode.*MPS"),
    ):
        launch(k, "idle")
