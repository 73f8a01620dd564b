"""kiln.torch on a GPU: no wait, the worker's bits, streams, graphs, and bad data."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from devices import LONG, NO_GPU
from op_cases import CASES, with_gradients
from servers import output_of, server_program
from torch.testing import assert_close

import kiln
import kiln.torch as K
from kiln.torch._running import Runner

pytestmark = [NO_GPU, pytest.mark.filterwarnings("error::kiln.KilnWarning")]
each_case = pytest.mark.parametrize("case", CASES)


@pytest.fixture(autouse=True)
def _connection(k):
    torch.manual_seed(0)
    K.set_connection(k)
    yield
    K.set_connection(None)
    K.check()


def assert_same(one, other):
    assert_close(one, other, rtol=0, atol=0)


def batch(rows=512, width=64, dtype=torch.float32):
    x = F.normalize(torch.randn(rows, width, device="cuda")).to(dtype).requires_grad_()
    return x, torch.randint(8, (rows,), device="cuda")


@each_case
def test_a_call_and_its_backward_follow_the_stream_and_wait_for_nothing(case):
    ours, _, make = CASES[case]
    arguments = make(64, device="cuda")
    wanted = with_gradients(ours, arguments)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        late = [torch.zeros_like(one).requires_grad_(one.requires_grad) for one in arguments]
        with_gradients(
            ours, [one.detach().clone().requires_grad_(one.requires_grad) for one in arguments]
        )
        torch.cuda._sleep(LONG // 5)
        for one, value in zip(late, arguments, strict=True):
            one.data.copy_(value)
        result = with_gradients(ours, late)
        assert not stream.query()
    stream.synchronize()
    assert_same(result, wanted)


@each_case
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64], ids=str)
@pytest.mark.parametrize("rows", [6, 1500])
def test_results_have_the_workers_bits(case, dtype, rows, monkeypatch):
    ours, _, make = CASES[case]
    arguments = make(rows, device="cuda", dtype=dtype)
    here = with_gradients(ours, arguments)
    monkeypatch.setattr("kiln.torch._running.common_gpu", lambda _: None)
    monkeypatch.setattr(Runner, "run_new", Runner.run)
    with kiln.connect(K.get_connection().address) as fresh, K.using(fresh):
        assert_same(here, with_gradients(ours, arguments))
        assert fresh._session.plans


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_a_server_without_a_gpu_prepares_and_may_then_go_away(start_server, dtype):
    server = start_server("--device=cpu")
    arguments = batch(2048, 256, dtype)
    wanted = with_gradients(K.circle_loss, arguments)
    with kiln.connect(server.address, retries=0) as far, K.using(far):
        assert_same(with_gradients(K.circle_loss, arguments), wanted)
        server.kill()
        assert_same(with_gradients(K.circle_loss, arguments), wanted)
        with pytest.raises(kiln.UnavailableError):
            K.circle_loss(*batch(100))


def test_halves_are_read_where_each_call_and_each_replay_has_them():
    # On Hopper the launch holds their address in a tensor map.
    (one, labels), (other, _) = (batch(2048, 256, torch.bfloat16) for _ in "ab")
    one, other = one.detach(), 0.5 * other.detach()
    wanted = [K.circle_loss(x.float(), labels).bfloat16() for x in (one, other)]
    assert_close([K.circle_loss(x, labels) for x in (one, other)], wanted)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        captured = K.circle_loss(one, labels)
    one.copy_(other)
    graph.replay()
    assert_close(captured, wanted[1])


def everything(x, labels, indices):
    """It uses counters within a launch and between two, and scratch memory."""
    unpooled = K.max_unpool1d(x, indices, 2)
    loss = K.circle_loss(x, labels, gamma=8) + K.gaussian_nll_loss(
        unpooled, unpooled.cos(), x[:, 0].exp()
    )
    return loss, torch.autograd.grad(loss, x)[0]


def test_two_streams_two_threads_on_one_and_a_replayed_graph_run_at_once():
    # Indices that stray from their windows take unpooling's second launch, and the others do not.
    tidy = torch.arange(64, device="cuda").expand(4096, 64) * 2
    inputs = [
        (*batch(4096), indices.contiguous()) for indices in (tidy, tidy.flip(1), tidy, tidy.flip(1))
    ]
    wanted = [tuple(one.detach() for one in everything(*given)) for given in inputs]
    graph, streams = torch.cuda.CUDAGraph(), [torch.cuda.Stream() for _ in range(3)]
    with torch.cuda.graph(graph, stream=streams[0]):
        captured = everything(*inputs[3])
    torch.cuda.synchronize()

    def work(which):
        with torch.cuda.stream(streams[(0, 0, 1, 2)[which]]):
            wrong = torch.zeros((), device="cuda")
            for _ in range(100):
                if which == 3:
                    graph.replay()
                results = captured if which == 3 else everything(*inputs[which])
                wrong += sum(
                    (one != right).sum() for one, right in zip(results, wanted[which], strict=True)
                )
            return wrong.item()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [0] * 4


def test_the_very_first_call_may_be_in_a_capture(server):
    script = """
        import torch, kiln.torch as K
        x, graph = torch.rand(300, 77, device="cuda") + 1, torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            loss = K.gaussian_nll_loss(x, x, x) + K.gaussian_nll_loss(x, x, 2.0)
        for _ in range(2):
            x += 1
            graph.replay()
            print(torch.isclose(loss, (2 * x).log().mean() / 2).item())
    """
    assert output_of(script, environment={"KILN_SERVER": server.address}) == "True\nTrue"


def spoilt(value, *places):
    x = torch.ones(1, 300, 200, device="cuda")
    for place in places:
        x[(0, *place)] = value
    return x


ONES = lambda: spoilt(1)  # noqa: E731
BAD = {
    r"var\[0, 7, 9\] is -0.5;": lambda: K.gaussian_nll_loss(
        ONES(), ONES(), spoilt(-0.5, (7, 9), (200, 1))
    ),
    r"var\[0, 0, 0\] is -1;": lambda: K.gaussian_nll_loss(ONES(), ONES(), -ONES().half()),
    r"indices\[0, 7, 9\] is -3;": lambda: K.max_unpool2d(
        ONES(), spoilt(-3, (7, 9), (9, 7)).long(), 2
    ),
    r"indices\[0, 0, 0\] is 1099511627776;": lambda: K.max_unpool2d(
        ONES().half(), ONES().long() << 40, 40
    ),
    r"random_samples\[0, 0, 1\] is inf;": lambda: K.fractional_max_pool2d(
        ONES(), 2, 5, None, False, torch.tensor([[[0.5, torch.inf]]], device="cuda")
    ),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_data_gives_nan_and_its_error_comes_next(message):
    for next_call in (
        K.check,
        lambda: K.erfinv(ONES()),
        lambda: K.get_connection().ops.erfinv(ONES()),
    ):
        assert BAD[message]().isnan().all()
        # The value is reported although its tensor's memory is by now another's.
        torch.zeros(1 << 20, device="cuda")
        with pytest.raises(kiln.BadDataError, match=message):
            next_call()
        next_call()


def test_a_graph_reports_the_replay_that_met_bad_data_and_goes_on():
    var, graph = ONES(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = K.gaussian_nll_loss(var, var, var)
    for value in (-2.0, -3.0):
        var[0, 1, 2] = value
        graph.replay()
        assert loss.isnan()
        var.fill_(1)
        graph.replay()
        assert loss == 0
        with pytest.raises(kiln.BadDataError, match=rf"var\[0, 1, 2\] is {value:g};"):
            K.check()


def test_kiln_sync_raises_at_the_call_and_a_forked_child_is_refused(server):
    script = """
        import os, torch, kiln, kiln.torch as K
        x = torch.ones(3, device="cuda")
        try:
            K.gaussian_nll_loss(x, x, -x)
        except kiln.BadDataError as error:
            print(error.index)
        if os.fork() == 0:
            try:
                K.gaussian_nll_loss(x, x, x)
            except kiln.FailedPreconditionError as error:
                print("spawn" in str(error))
            os._exit(0)
        os.wait()
    """
    assert (
        output_of(script, environment={"KILN_SERVER": server.address, "KILN_SYNC": "1"})
        == "0\nTrue"
    )


def test_the_cpp_example_launches_on_its_own_stream(server):
    program = Path(server_program()).parents[1] / "test-bin/launch_example"
    if not program.exists():
        pytest.skip("the example was not built, for want of the CUDA runtime's static library")
    assert subprocess.check_output([program, server.address], text=True).replace(
        "-nan", "nan"
    ).splitlines() == [
        "var 2: loss = 0.596574",
        "var -1: loss = nan",
        "BAD_DATA: var[0] is -1; a variance cannot be negative",
    ]
