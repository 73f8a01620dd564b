"""Host code as people write it, on a local GPU or with CPU tensors standing in."""

from pathlib import Path

import pytest
import torch

import kiln
from kiln.torch.cpp_extension import load

SOURCE = Path(__file__).with_name("wrappers.cu")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
standing_in = pytest.mark.skipif(DEVICE == "cuda", reason="a local GPU's launches are not checked")


@pytest.fixture(scope="module")
def wrappers():
    return load("wrappers", [SOURCE])


def tensor(values, dtype=torch.float32):
    return torch.tensor(values, dtype=dtype, device=DEVICE)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16])
def test_a_dispatch_launches_the_instance_of_its_type(wrappers, dtype):
    x = torch.arange(100, dtype=dtype, device=DEVICE)
    assert torch.equal(wrappers.dispatched(x), x + 3)
    assert torch.equal(wrappers.dispatched(x[37:]), x[37:] + 3)
    assert wrappers.dispatched(x[:0]).shape == (0,)


def test_checks_raise_what_they_raise_in_pytorch(wrappers):
    with pytest.raises(RuntimeError, match=r"^x must be contiguous, and has strides \[2\]$"):
        wrappers.dispatched(tensor([1, 2, 3])[::2])
    with pytest.raises(NotImplementedError, match="\"dispatched\" not implemented for 'Long'"):
        wrappers.dispatched(tensor([1], torch.int64))
    with pytest.raises(RuntimeError, match="expected scalar type Float but found Double"):
        wrappers.steps(tensor([1], torch.float64))
    with pytest.raises(IndexError, match="Dimension out of range"):
        wrappers.transposed(tensor([1]))


def test_aten_sees_what_launches_in_macros_and_loops_wrote(wrappers):
    x = tensor([1, 2])
    assert wrappers.steps(x) is None
    assert x.tolist() == [7, 10]
    wrappers.steps(rounds=1, x=x)
    assert x.tolist() == [8, 11]


def test_an_accessor_walks_a_strided_view(wrappers):
    x = torch.arange(48, dtype=torch.float64, device=DEVICE).view(6, 8)[1::2, 2:7]
    assert torch.equal(wrappers.transposed(x), x.T)


def test_overloads_namespaces_and_cast_pointers_reach_their_kernels(wrappers):
    results = [one.tolist() for one in wrappers.overloads(tensor([1, 2, 3, 4]))]
    assert results == [[1.5, 1.5], [7, 7], [8, 8], [2, 4, 12, 4]]


def test_a_write_through_a_pointer_to_const_is_kept(wrappers):
    wrappers.through_const(x := tensor([1]))
    assert x.item() == 2


def test_variables_keep_what_the_host_and_the_kernels_put_there(wrappers):
    x = tensor([1, 2, 3])
    assert wrappers.weighed(x) == (6, 1)
    assert wrappers.weighed(x, [10, 100]) == (213, 2)
    assert wrappers.weighed(x, None) == (213, 3)
    with pytest.raises(RuntimeError, match="16 bytes at offset 0 of weights, which has 12"):
        wrappers.weighed(x, [1, 2, 3, 4])


def test_a_cooperative_launch_by_address_with_properties_and_events(wrappers):
    multiprocessors, counted, each, threads, took_time = wrappers.together()
    assert counted == multiprocessors > 0
    assert each in (1, 2) and threads in (768, 1024) and took_time


def test_hints_events_and_pytorchs_allocator_leave_the_result_as_it_is(wrappers):
    y, bytes_of_weights = wrappers.hinted(tensor([1, 2]))
    assert (y.tolist(), bytes_of_weights) == ([2, 3], 12)


def test_an_operator_is_registered(wrappers):
    assert torch.ops.kiln_wrappers.plus_three(tensor([1, 2])).tolist() == [4, 5]


def test_values_cross_both_ways(wrappers):
    assert wrappers.echo("é", torch.Size([2, 3]), True, -1) == ("é!", [2, 3], False, 0.0)
    assert wrappers.echo(-128) == -128
    full, dtype = wrappers.like((tensor([1]), tensor([2])), torch.int16, 5)
    assert (full.tolist(), full.dtype, dtype) == ([5, 5], torch.int16, torch.int16)
    assert (wrappers.__doc__, wrappers.dispatched.__doc__) == ("Wrappers", "Adds three")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda m: m.echo(128), "an integer that fits its parameter, and got 128"),
        (lambda m: m.echo(1.0), "an integer, and got 1.0"),
        (lambda m: m.dispatched([1]), r"a torch.Tensor, and got \[1\]"),
        (lambda m: m.dispatched(), "takes 1, and got 0"),
        (lambda m: m.steps(tensor([1]), round=1), "round"),
    ],
)
def test_a_wrong_argument_is_a_type_error(wrappers, call, cause):
    with pytest.raises(TypeError, match=cause):
        call(wrappers)


def test_a_launch_that_no_gpu_takes_is_not_skipped(wrappers):
    with pytest.raises(RuntimeError, match="2048"):
        wrappers.too_wide(tensor([1]))


@standing_in
def test_a_stray_write_names_its_line(wrappers):
    line = SOURCE.read_text().splitlines().index("MAKE_STEP(add, +=)") + 1
    with pytest.raises(kiln.KernelFaultError, match=f"wrappers.cu:{line}: out-of-bounds") as caught:
        wrappers.past_the_end(tensor([1, 2]))
    assert isinstance(caught.value, RuntimeError)
    assert wrappers.dispatched(tensor([1])).item() == 4


@standing_in
@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda m: m.on_the_stack(), r"`float\* x` of step_add points to neither a tensor"),
        (lambda m: m.graph(), "cudaGraphCreate needs a GPU on this machine"),
        (lambda m: m.larger_heap(), "cudaDeviceSetLimit needs a GPU on this machine"),
    ],
)
def test_what_cannot_be_done_without_a_gpu_is_named(wrappers, call, cause):
    with pytest.raises(RuntimeError, match=cause):
        call(wrappers)
