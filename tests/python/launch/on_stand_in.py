"""What the launcher asks of a driver, seen through tests/jit/launch/stand_in_driver.cpp.

CPU tensors stand for a GPU's here, so test_launcher.py runs these in a process of their own.
"""

import ctypes
import gc
import json
import os
import struct
import weakref
from pathlib import Path

import numpy as np
import pytest
import torch
from servers import server_program

import kiln
import kiln.torch as K
from kiln._launch import libraries
from kiln.v1 import kiln_pb2 as pb

DRIVER = ctypes.CDLL(str(Path(server_program()).parents[1] / "stand-in/libcuda.so.1"))
DRIVER.stand_in_events.restype = ctypes.c_char_p
# Of gaussian_nll_loss_forward's arguments, those that the tests read are pointers.
OUTPUT, PARTIALS, COUNTER, INPUT, STATUS = 1, 2, 3, 5, 8
SOURCE = """
__constant__ float shift;
__global__ void scale(const float* x, float* y, float a, int n) { y[0] = a * x[n] + shift; }
__global__ void wide(float4* y) { y[0].x = 1; }
template <class T, int N = 2> __global__ void twice(const T* x, T* y) { y[0] = x[N]; }
"""


class Standing(libraries.PyTorch):
    kind, device_type, current = "cpu", 1, 0

    def __init__(self, exchange):
        super().__init__()
        self.exchange = self.exchange if exchange else None

    def stream(self, _device):
        return Standing.current


@pytest.fixture(autouse=True, params=[True, False], ids=["exchange", "methods"])
def exchange(request, monkeypatch, k):
    monkeypatch.setattr(libraries, "PyTorch", lambda: Standing(request.param))
    libraries.gpu_of(torch.ones(1))
    Standing.current = 0
    capture(-1)
    record()
    with K.using(k):
        yield request.param


@pytest.fixture
def streams(exchange):
    if exchange:
        pytest.skip("PyTorch's table gives a CPU tensor no stream")


@pytest.fixture
def prepares(k, monkeypatch):
    requests, prepare = [], k._session.prepare

    def counted(encoded, timeout=None):
        request = pb.PrepareRequest.FromString(encoded)
        requests.extend([request] * request.omit_code)
        return prepare(encoded, timeout)

    monkeypatch.setattr(k._session, "prepare", counted)
    return requests


def capture(stream):
    DRIVER.stand_in_capture(ctypes.c_void_p(stream))


def record(*widths):
    DRIVER.stand_in_widths((ctypes.c_size_t * len(widths))(*widths), len(widths))
    events()


def events(*kinds):
    every = map(json.loads, DRIVER.stand_in_events().splitlines())
    return [event for event in every if not kinds or event["kind"] in kinds]


def gaussian(x):
    record(*[8] * 9)
    loss = K.gaussian_nll_loss(x, x, x)
    *before, launch = events("fill", "launch", "wait")
    record()
    return loss, before, launch


def test_a_repeated_call_asks_no_server_and_waits_for_nothing(k, prepares):
    gaussian(torch.ones(64, 64))
    k.close()
    loss, before, launch = gaussian(x := torch.ones(64, 64))
    assert (len(prepares), before) == (1, [])
    assert launch["arguments"][OUTPUT] == loss.data_ptr()
    assert launch["arguments"][INPUT] == x.data_ptr()
    assert DRIVER.stand_in_contexts() == 0


def test_the_plan_is_for_the_callers_card_and_a_new_shape_loads_no_code(prepares):
    K.erfinv(torch.ones(1000))
    events()
    K.erfinv(torch.ones(2000))
    assert [event["kind"] for event in events()] == ["launch"]
    card = prepares[-1].card
    assert (card.name, card.compute_capability, card.sm_count) == ("Stand-in", 86, 28)


def test_shape_dtype_alignment_and_attributes_each_make_another_plan(prepares):
    x = torch.ones(65)
    calls = [(x[:64], {}), (x[:32], {}), (x[:64].double(), {}), (x[1:], {}), (x[:64], {"eps": 1})]
    for given, attributes in calls * 2:
        K.gaussian_nll_loss(given, given, given, **attributes)
    assert len(prepares) == len(calls)
    assert dict(prepares[3].alignments) == {"input": 4, "target": 4, "var": 4}


@pytest.mark.parametrize("view", [torch.t, torch._neg_view, lambda x: x[:1].expand(8, 8)])
def test_a_view_whose_memory_is_not_its_elements_is_copied(view):
    gaussian(x := torch.ones(8, 8))
    assert gaussian(view(x))[2]["arguments"][INPUT] != x.data_ptr()


def test_a_backward_launches_its_twin_and_gives_a_gradient_of_the_right_shape():
    x, labels = torch.ones(8, 4, requires_grad=True), torch.arange(8)
    for _ in range(2):
        (gradient,) = torch.autograd.grad(K.circle_loss(x, labels), x)
        assert gradient.shape == x.shape
        assert "grad_features" in events("launch")[-1]["symbol"]
    pooled = torch.ones(1, 2, 4, 4, requires_grad=True)
    K.fractional_max_pool2d(K.max_unpool2d(pooled, pooled.long(), 2), 2, 3).sum().backward()
    assert pooled.grad.shape == pooled.shape


@pytest.mark.usefixtures("streams")
def test_each_stream_has_its_own_counters_and_a_graph_clears_its_own():
    x, counters = torch.ones(64, 64), {}
    for Standing.current in (7, 8, 7):
        _, before, launch = gaussian(x)
        assert (before, launch["stream"]) == ([], Standing.current)
        counter = launch["arguments"][COUNTER]
        assert counters.setdefault(Standing.current, counter) == counter
    capture(7)
    _, (fill,), launch = gaussian(x)
    assert (fill["kind"], fill["stream"]) == ("fill", 7)
    assert len({*counters.values(), fill["address"]}) == 3
    assert launch["arguments"][COUNTER] == fill["address"] > launch["arguments"][PARTIALS]


def report_in(launch, index, value):
    """As status.cuh does."""
    status = launch["arguments"][STATUS]
    words = (ctypes.c_uint64 * 3).from_address(status)
    words[0], words[2] = ~index, struct.unpack("I", struct.pack("f", value))[0]
    ctypes.c_uint64.from_address(words[1]).value = status


@pytest.mark.parametrize("next_call", [K.check, lambda: K.erfinv(torch.ones(3))])
def test_bad_data_is_raised_once_by_the_next_call(next_call):
    report_in(gaussian(torch.ones(4, 5))[2], 7, -2.5)
    with pytest.raises(RuntimeError, match=r"var\[1, 2\] is -2.5; a variance cannot be") as raised:
        next_call()
    assert isinstance(raised.value, kiln.BadDataError)
    assert (raised.value.subject, raised.value.index) == ("var", 7)
    next_call()


@pytest.mark.usefixtures("streams")
def test_bad_data_is_not_raised_into_a_capture():
    report_in(gaussian(x := torch.ones(4, 5))[2], 0, -1)
    capture(0)
    assert "wait" not in [event["kind"] for event in gaussian(x)[1]]
    with pytest.raises(kiln.BadDataError):
        K.check()


def test_a_forked_child_is_refused_and_its_parent_goes_on():
    K.erfinv(x := torch.ones(3))
    if (child := os.fork()) == 0:
        try:
            K.erfinv(x)
        except kiln.FailedPreconditionError as error:
            os._exit(0 if "'spawn'" in str(error) else 2)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    K.erfinv(torch.ones(11))


def test_the_oldest_plans_are_dropped(k, exchange, prepares):
    if not exchange:
        pytest.skip("once is enough")
    run, x = k.prepare("erfinv", torch.ones(1)), torch.ones(5000)
    for n in range(1, 4100):
        run(x[:n])
    prepares.clear()
    for n in (4099, 10, 1):
        run(x[:n])
    assert [list(one.call.inputs["input"].shape) for one in prepares] == [[1]]


def test_one_plan_serves_a_kernel_whatever_its_sizes_and_numbers(k, prepares):
    module = k.load_inline(SOURCE, in_process=True)
    record(8, 8, 4, 4)
    for n, a in [(1000, 2.0), (3000, -0.5), (5000, np.float32(7))]:
        x, y = torch.ones(n), torch.ones(n)
        assert module.scale[n // 100, 128](x, y, a, n) is None
        (launch,) = events("launch")
        bits = struct.unpack("I", struct.pack("f", a))[0]
        assert launch["arguments"] == [x.data_ptr(), y.data_ptr(), bits, n]
        assert (launch["grid"], launch["block"]) == (n // 100, 128)
        assert (x._version, y._version) == (0, 1)
    assert len(prepares) == 1


def test_a_remembered_kernel_still_refuses_wrong_arguments(k):
    module, x = k.load_inline(SOURCE, in_process=True), torch.ones(9)
    module.scale[1, 32](x, x, 2.0, 1)
    module.wide[1, 32](x)
    events()
    for message, launch in {
        "int32 cannot hold": lambda: module.scale[1, 32](x, x, 2.0, 2**31),
        "2.5, which int32": lambda: module.scale[1, 32](x, x, 2.0, 2.5),
        "float32 cannot hold": lambda: module.scale[1, 32](x, x, 1e60, 1),
        "float64; expected float32": lambda: module.scale[1, 32](x.double(), x, 2.0, 1),
        "takes 4 arguments": lambda: module.scale[1, 32](x, x, 2.0),
        "must be from 0 to 65535": lambda: module.scale[(1, 65536), 32](x, x, 2.0, 1),
        "round up": lambda: module.scale[1.0, 32](x, x, 2.0, 1),
        "must be from 1 to 1024": lambda: module.scale[1, 2048](x, x, 2.0, 1),
        "multiple of only 4": lambda: module.wide[1, 32](x[1:]),
    }.items():
        with pytest.raises(kiln.InvalidArgumentError, match=message):
            launch()
    module.scale[0, 32](x, x, 2.0, 0)
    assert not events("launch")


def test_expressions_are_worked_out_for_each_size(k):
    scale = k.load_inline(SOURCE, in_process=True).scale["ceil_div(n, 32)", 32]
    for n in (33, 65, 33):
        scale(x := torch.ones(99), x, 2.0, n)
    assert [launch["grid"] for launch in events("launch")] == [2, 3, 2]


def test_a_templates_instance_follows_the_tensors(k):
    twice = k.load_inline(SOURCE, in_process=True).twice[1, 1]
    for dtype in (torch.float32, torch.int64, torch.float32):
        twice(x := torch.ones(4, dtype=dtype), x)
    assert [launch["symbol"][:11] for launch in events("launch")] == [
        "_Z5twiceIfL",
        "_Z5twiceIlL",
        "_Z5twiceIfL",
    ]


def test_modules_of_one_source_do_not_share_its_variables(k):
    for _ in range(2):
        module = k.load_inline(SOURCE, in_process=True)
        module.scale[1, 1](x := torch.ones(1), x, 1.0, 0)
        module.wide[1, 1](torch.ones(4))
    assert len(events("load")) == 2


def test_a_module_is_freed_without_the_collector(k):
    gc.disable()
    try:
        module = k.load_inline(SOURCE, in_process=True)
        module.scale[1, 1](x := torch.ones(1), x, 1.0, 0)
        alive = weakref.ref(module), weakref.ref(module.scale._plans)
        del module
        assert [one() for one in alive] == [None, None]
    finally:
        gc.enable()


def test_a_prepared_call_needs_no_server_and_keeps_no_tensor(k):
    x = torch.ones(4, 5)
    run, alive = k.prepare("gaussian_nll_loss", x, x, 2.0, reduction="none"), weakref.ref(x)
    del x
    k.close()
    assert (events("launch"), alive()) == ([], None)
    assert run(target=torch.ones(4, 5), input=torch.ones(4, 5)).shape == (4, 5)


def test_an_input_that_overlaps_the_output_is_read_from_a_copy(k):
    run, x, y = k.prepare("erfinv", torch.ones(8)), torch.ones(12), torch.ones(8)
    record(*[8] * 6)
    assert run(x[:8], out=y) is y
    run(x[:8], out=x[4:])
    apart, overlapping = (launch["arguments"] for launch in events("launch"))
    assert (apart[OUTPUT], apart[INPUT]) == (y.data_ptr(), x.data_ptr())
    assert overlapping[OUTPUT] == x[4:].data_ptr()
    assert overlapping[INPUT] != x.data_ptr()


@pytest.mark.usefixtures("streams")
def test_a_plan_with_a_draw_in_it_is_neither_remembered_nor_captured(k, prepares):
    x = torch.ones(1, 9, 9)
    seeded, drawing = (
        k.prepare("fractional_max_pool2d", x, output_size=5, seed=s) for s in (1, None)
    )
    prepares.clear()
    for run in (seeded, seeded, drawing, drawing):
        run(x)
    assert len(prepares) == 2
    capture(0)
    seeded(x)
    with pytest.raises(kiln.InvalidArgumentError, match="a graph would repeat one draw"):
        drawing(x)


def test_an_export_of_version_1_is_launched_for_its_shapes_alone():
    scale, x = kiln.load(Path(__file__).parent / "export_v1"), torch.ones(1001)
    record(8, 8)
    y = scale(x=x[:1000])["y"]
    (launch,) = events("launch")
    assert (launch["arguments"], launch["grid"]) == ([x.data_ptr(), y.data_ptr()], 4)
    scale(x=x[1:], y=y)
    aligned, written = events("launch")[0]["arguments"]
    assert (aligned % 16, written) == (0, y.data_ptr())
    with pytest.raises(kiln.InvalidArgumentError, match=r"x is float32\[1001\], but scale.cu was"):
        scale(x=x)
    with pytest.raises(kiln.InvalidArgumentError, match="needs x, which is float32"):
        scale(y=y)


def test_an_export_for_another_card_says_how_to_get_this_ones(k, tmp_path):
    k.export("erfinv", tmp_path, x := torch.ones(4), arch="sm_80")
    with pytest.raises(kiln.InvalidArgumentError, match="export again with --arch sm_86"):
        kiln.load(tmp_path)(x)
