"""What a kernel that goes wrong costs, and whom."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import pytest
from kernels import SCALE, X, scale_job, scale_with
from servers import eventually

import kiln
from kiln.v1 import kiln_pb2 as pb

FAULTS = {
    "wild write": "y[1ll << 40] = 1;",
    "null read": "y[0] = *(volatile float*)(0ll * n);",
    "misaligned": "*(float*)((char*)y + (n > 0)) = 1;",
    "trap": "__trap();",
    "assert": "assert(n < 0);",
}
HANG = "while (*(volatile const float*)(x + i % n) < 1e9f) {}"


def assert_workspace_is_lost(k, kept, failure):
    assert failure.workspace_lost
    with pytest.raises(kiln.WorkspaceLostError):
        kept.numpy()
    np.testing.assert_array_equal(k.run(scale_job(), x=X).outputs["y"], 2 * X)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_costs_its_workspace_and_no_more(k, fault):
    kept = k.upload(X)
    with pytest.raises(kiln.KernelFaultError) as raised:
        k.run(scale_with(FAULTS[fault]), x=X)
    assert_workspace_is_lost(k, kept, raised.value)


@pytest.mark.parametrize(
    ("limit", "error"),
    [({"kernel_time": 0.2}, kiln.KernelTimeoutError), ({"timeout": 1}, kiln.DeadlineExceededError)],
)
def test_an_endless_loop_is_stopped(k, limit, error):
    job = scale_with(HANG)
    with pytest.warns(kiln.KilnWarning, match="never written"):
        k.run(job, x=X + 1e9)
    kept = k.upload(X)
    with pytest.raises(error) as raised:
        k.run(job, x=X, **limit)
    assert_workspace_is_lost(k, kept, raised.value)


def test_a_caller_cannot_raise_the_servers_time_limit(start_server):
    with (
        kiln.connect(start_server("--kernel-time", "300ms").address) as k,
        pytest.raises(kiln.KernelTimeoutError, match=r"0\.3 s"),
    ):
        k.run(scale_with(HANG), x=X, kernel_time=1000)


def test_what_was_printed_reaches_the_caller_even_after_an_assert(k):
    say = 'if (i == 3) printf("x is %.1f\\n", x[i]); if (i < n) y[i] = 0;'
    assert k.run(scale_with(say), x=X).printed == "x is 3.0\n"
    assert k.run(scale_job(), x=X).printed == ""
    with pytest.raises(kiln.KernelFaultError) as raised:
        k.run(scale_with(say + "assert(i != 3);"), x=X)
    assert "x is 3.0\n" in raised.value.printed
    assert "kernel.cu:4" in raised.value.printed
    assert "`i != 3` failed" in raised.value.printed


def test_tensors_move_with_their_workspace_to_a_worker_that_ends_with_it(start_server):
    server = start_server("--spare-workers", "0")
    shared = set(server.workers())
    large = np.random.default_rng(0).random(5_000_001, np.float32)
    with kiln.connect(server.address) as k:
        tensors = [k.upload(large), k.upload(X[:0]), k.upload(X)]
        assert set(server.workers()) == shared
        y = k.run(scale_job(), x=tensors[2]).outputs["y"]
        assert len(set(server.workers()) - shared) == 1
        np.testing.assert_array_equal(tensors[0].numpy(), large)
        assert k.ops.gaussian_nll_loss(y, 2 * X, 1.0).item() == 0
    eventually(lambda: set(server.workers()) == shared)


def test_calls_in_other_threads_are_right_while_their_workspace_moves(server):
    def keep_calling(k, seed):
        x = X + seed
        for turn in range(12):
            resident = k.upload(x)
            if turn == 3 + seed % 2 and seed < 4:
                assert (k.run(scale_job(), x=resident).outputs["y"].numpy() == 2 * x).all()
            assert k.ops.gaussian_nll_loss(resident, x, 1.0).item() == 0
            resident.free()

    for _ in range(4):
        with kiln.connect(server.address) as k, ThreadPoolExecutor(6) as pool:
            list(pool.map(keep_calling, [k] * 6, range(6)))


def test_calls_that_wait_behind_a_failing_job_are_told_what_ended_their_workspace(start_server):
    server = start_server()
    with kiln.connect(server.address) as k, ThreadPoolExecutor(5) as pool:
        x, quick = k.upload(X), scale_job()
        k.run(quick, x=x)
        k.compile(scale_with(HANG), x=x)
        hanging = pool.submit(k.run, scale_with(HANG), x=x, kernel_time=2)

        def call_until_it_fails():
            while True:
                k.run(quick, x=x)

        others = [pool.submit(call_until_it_fails) for _ in range(4)]
        assert isinstance(hanging.exception(60), kiln.KernelTimeoutError)
        for other in others:
            assert "a kernel was stopped at the time limit" in str(other.exception(60))
            assert not isinstance(other.exception(), kiln.CancelledError)


def test_a_drain_ends_a_hanging_job_and_leaves_no_worker(start_server):
    server = start_server("--drain-time", "200ms", "--spare-workers", "1")
    with kiln.connect(server.address, connect_timeout=1) as k, ThreadPoolExecutor() as pool:
        hanging = pool.submit(k.run, scale_with(HANG), x=X)
        eventually(lambda: k.info().devices[0].job_workers == 1)
        workers = server.workers()
        server.process.terminate()
        assert server.process.wait(30) == 0
        assert isinstance(hanging.exception(30), kiln.Error)
    assert not [pid for pid in workers if Path(f"/proc/{pid}").exists()]


def test_a_spare_is_used_once_and_replaced(start_server):
    server = start_server("--spare-workers", "1", "--max-job-workers", "1")
    with kiln.connect(server.address) as k, kiln.connect(server.address) as second:
        eventually(lambda: k.info().devices[0].spare_workers == 1)
        shared = {device.worker_pid for device in k.info().devices}
        (spare,) = set(server.workers()) - shared
        kept = k.run(scale_job(), x=k.upload(X)).outputs["y"]
        eventually(lambda: k.info().devices[0].spare_workers == 1)

        refused = second.upload(X)
        with pytest.raises(kiln.ResourceExhaustedError, match="--max-job-workers"):
            second.run(scale_job(), x=refused)

        os.kill(spare, signal.SIGKILL)
        with pytest.raises(kiln.Error, match="killed by signal 9") as raised:
            kept.numpy()
        assert raised.value.workspace_lost
        y = second.run(scale_job(), x=refused).outputs["y"]
        np.testing.assert_array_equal(y.numpy(), 2 * X)


def unary_run(address, source):
    arguments = [{"expression": "x"}, {"buffer": {"name": "y"}}, {"number": 2}, {"integer": 2}]
    request = pb.RunRequest(
        job={
            "source": {"text": source.encode()},
            "buffers": {"x": {}, "y": {"shape": ["x.size"], "output": True}},
            "step": [{"launch": "scale", "grid": ["1"], "block": ["2"], "args": arguments}],
        },
        inputs={"x": pb.Tensor(dtype=pb.FLOAT32, shape=[2], data=X[1:3].tobytes())},
    )
    with grpc.insecure_channel(address) as channel:
        call = channel.unary_unary(
            "/kiln.v1.Kiln/Run", pb.RunRequest.SerializeToString, pb.RunResponse.FromString
        )
        return np.frombuffer(call(request).outputs["y"].data, np.float32).tolist()


def test_a_unary_job_needs_no_workspace_and_its_errors_fit_a_trailer(server):
    assert unary_run(server.address, SCALE) == [2, 4]
    broken = SCALE + "".join(
        f"__device__ int f{i}() {{ return 未定{'x' * 300}; }}\n" for i in range(90)
    )
    with pytest.raises(grpc.RpcError) as raised:
        unary_run(server.address, broken)
    assert raised.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    trailer = dict(raised.value.trailing_metadata())["grpc-status-details-bin"]
    detail = pb.ErrorDetail.FromString(pb.RpcStatus.FromString(trailer).details[0].value)
    assert (detail.reason, detail.diagnostics[0].line) == (pb.ErrorDetail.COMPILE_FAILED, 6)


def free_device_bytes(k):
    if k.device.emulated:
        return -sum(device.used_bytes for device in k.info().devices)
    import torch

    return torch.cuda.mem_get_info()[0]


def test_a_neighbour_is_unharmed_by_50_faults_and_10_hangs(start_server):
    server = start_server()
    x = np.linspace(-0.99, 0.99, 4096, dtype=np.float32)
    done = threading.Event()
    with kiln.connect(server.address) as neighbour, kiln.connect(server.address) as culprit:
        resident, result = neighbour.upload(x), neighbour.zeros(x.size)
        expected = neighbour.ops.erfinv(resident).numpy()

        def settled():
            status = neighbour.info().devices[0]
            spares = 0 if neighbour.device.emulated else 2
            pooled = status.reserved_bytes - status.used_bytes
            return (status.job_workers, status.spare_workers) == (0, spares) and pooled < 64 << 20

        def keep_calling():
            calls = 0
            while not done.wait(0.001):
                neighbour.ops.erfinv(neighbour.zeros(x.size), out=result)
                neighbour.ops.erfinv(resident, out=result)
                np.testing.assert_array_equal(result.numpy(), expected)
                calls += 1
            return calls

        eventually(settled)
        free_before = free_device_bytes(neighbour)
        with ThreadPoolExecutor() as pool:
            calls = pool.submit(keep_calling)
            try:
                for statement in 10 * [*FAULTS.values(), HANG]:
                    hangs = statement == HANG
                    _held = culprit.zeros(4 << 20)
                    with pytest.raises(kiln.KernelTimeoutError if hangs else kiln.KernelFaultError):
                        culprit.run(scale_with(statement), x=X, kernel_time=0.1 if hangs else 10)
            finally:
                done.set()
            assert calls.result() > 60
        np.testing.assert_array_equal(resident.numpy(), x)
        assert neighbour.info().devices[0].worker_restarts == 0
        eventually(settled)
        eventually(lambda: free_before - free_device_bytes(neighbour) < 4 << 20)
        print(
            f"{calls.result()} rounds; {free_before - free_device_bytes(neighbour)} bytes are gone"
        )
