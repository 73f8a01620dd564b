import math
import random
import re

import pytest
import torch
from accuracy import FLOATS
from pooling import assert_same, each_paddle_source, needs_gpu, paddle_cases, randn, unaligned
from torch.nn import functional

import kiln


def ops_of(k, rank):
    return getattr(k.ops, f"max_unpool{rank}d"), getattr(k.ops, f"max_unpool{rank}d_backward")


def last_wins(values, indices, extents):
    """The definition, one input position at a time."""
    rank = len(extents)
    output = values.new_zeros(*values.shape[:-rank], math.prod(extents))
    values, indices = values.flatten(-rank), indices.flatten(-rank).long()
    for i in range(values.shape[-1]):
        output.scatter_(-1, indices[..., i : i + 1], values[..., i : i + 1])
    return output.unflatten(-1, extents)


def pooled(shape, rank, seed=0, **window):
    pool = getattr(functional, f"max_pool{rank}d")
    return pool(randn(*shape, seed=seed), return_indices=True, **window)


def check_against_torch(k, shape, rank, seed=0, config=None, ceil_mode=False, **window):
    unpool, backward = ops_of(k, rank)
    maxima, indices = pooled(shape, rank, seed, ceil_mode=ceil_mode, **window)
    maxima.requires_grad_()
    expected = getattr(functional, f"max_unpool{rank}d")(
        maxima, indices, output_size=shape[-rank:], **window
    )
    gradient = randn(*shape, seed=seed + 1)
    expected.backward(gradient)
    given = {"output_size": shape, "config": config, **window}
    assert_same(unpool(maxima.detach(), indices, **given), expected.detach())
    assert_same(backward(maxima.detach(), indices, gradient, **given), maxima.grad)


@pytest.mark.parametrize("seed", range(18))
def test_random_pools_are_undone_as_in_torch(k, seed):
    rng = random.Random(seed)
    rank = seed % 3 + 1
    kernel = [rng.randint(1, 4) for _ in range(rank)]
    extents = [rng.randint(4, [700, 40, 14][rank - 1]) for _ in range(rank)]
    extents[-1] += -extents[-1] % rng.choice([1, 2, 4])
    check_against_torch(
        k,
        [*rng.choice([[3], [2, 3], [1, 1]]), *extents],
        rank,
        seed,
        kernel_size=kernel,
        stride=[rng.choice([size, rng.randint(1, 4)]) for size in kernel],
        padding=[rng.randint(0, size // 2) for size in kernel],
    )


@pytest.mark.parametrize(
    ("shape", "rank", "options"),
    [
        ((2, 3, 1028), 1, {"kernel_size": 2}),
        ((3001, 1, 2, 4), 2, {"kernel_size": 2}),
        ((1, 1, 301, 300), 2, {"kernel_size": 2}),
        ((2, 3, 9, 12), 2, {"kernel_size": 2, "ceil_mode": True}),
        ((2, 3, 16, 20), 2, {"kernel_size": 3, "stride": 2, "padding": 1}),
        ((2, 2, 6, 7, 8), 3, {"kernel_size": 2}),
        ((2, 2, 41, 63), 2, {"kernel_size": 20}),
        ((2, 2, 13, 14), 2, {"kernel_size": 7, "stride": 1}),
        ((5, 7, 18, 20), 2, {"kernel_size": 2, "config": {"BLOCK": 128, "UNROLL": 4}}),
        ((5, 7, 18, 20), 2, {"kernel_size": 2, "config": {"BLOCK": 512, "UNROLL": 2}}),
    ],
)
def test_every_kind_of_window_and_plane_agrees_with_torch(k, shape, rank, options):
    check_against_torch(k, shape, rank, **options)


@pytest.mark.parametrize("dtype", [*FLOATS, torch.int32, torch.int64], ids=str)
def test_every_type_moves_unchanged_and_the_last_duplicate_wins(k, dtype):
    offset_type = torch.int32 if dtype in (torch.float16, torch.int64) else torch.int64
    maxima, own = pooled((2, 3, 12, 16), 2, kernel_size=2)
    values = (maxima.double() * (1e3 if dtype != torch.int64 else 1e18)).to(dtype)
    if dtype.is_floating_point:
        values[0, 0, 0, :3] = torch.tensor([math.nan, -math.inf, -0.0])
    anywhere = torch.randint(192, own.shape, generator=torch.Generator().manual_seed(1))
    gradient = (randn(2, 3, 12, 16) * 1e3).to(dtype)
    for indices in (own, anywhere, own):
        output = k.ops.max_unpool2d(values, indices.to(offset_type), 2)
        assert_same(
            output.view(torch.uint8), last_wins(values, indices, (12, 16)).view(torch.uint8)
        )
        assert_same(
            k.ops.max_unpool2d_backward(values, indices.to(offset_type), gradient, 2),
            gradient.flatten(2).gather(2, indices.flatten(2)).view(values.shape),
        )


@pytest.mark.parametrize(
    ("shape", "window"),
    [
        ((5, 8), {"kernel_size": 2}),
        ((5, 4), {"kernel_size": 3, "stride": 2, "padding": 1}),
        ((5, 6), {"kernel_size": 2, "stride": 3}),
        ((3, 3, 4), {"kernel_size": 2, "padding": 1}),
    ],
)
def test_one_index_may_name_any_cell_whatever_its_window(k, shape, window):
    rank = len(shape)
    maxima, own = pooled((1, *shape), rank, **window)
    values = torch.arange(1.0, maxima.numel() + 1).view(maxima.shape)
    for position in (0, own.shape[-1] - 1, own.shape[-1], own.numel() - 1):
        for cell in range(math.prod(shape)):
            indices = own.clone()
            indices.view(-1)[position] = cell
            output = ops_of(k, rank)[0](values, indices, output_size=shape, **window)
            assert_same(output, last_wins(values, indices, shape))


def test_the_last_duplicate_wins_on_every_run(k):
    values = torch.tensor([[[[1.0, 2], [3, 4]]]])
    output = k.ops.max_unpool2d(values, torch.tensor([[[[1, 6], [1, 5]]]]), 2)
    assert output.flatten().tolist() == [0, 3, 0, 0, 0, 4, 2] + [0] * 9
    many = torch.arange(1.0, 40_001).view(1, 1, 200, 200)
    for _ in range(3):
        output = k.ops.max_unpool2d(many, torch.ones(many.shape, dtype=torch.int64), 2)
        assert output[0, 0, 0, 1] == output.sum() == 40_000


@each_paddle_source
def test_results_and_gradients_are_paddles(k, source, tmp_path):
    for op, attributes, tensors in paddle_cases(source, "max_unpool", tmp_path):
        unpool, backward = ops_of(k, int(op[-2]))
        given = tensors["input"], tensors["indices"]
        assert_same(unpool(*given, **attributes), tensors["output"])
        assert_same(backward(*given, tensors["grad_output"], **attributes), tensors["grad_input"])


@pytest.mark.parametrize("size", [5, (5,), (1, 1, 5)])
def test_output_size_is_the_extents_or_the_whole_shape(k, size):
    values, indices = torch.tensor([[[2.0, 4]]]), torch.tensor([[[1, 3]]])
    assert k.ops.max_unpool1d(values, indices, 2, output_size=size).tolist() == [[[0, 2, 0, 4, 0]]]
    assert k.ops.max_unpool1d(values[0], indices[0], 2, output_size=size).shape == (1, 5)


@pytest.mark.parametrize("padding", [2, -1])
def test_padding_that_no_pool_has_only_sizes_the_output(k, padding):
    values, indices = torch.tensor([[1.0, 2, 3, 4]]), torch.tensor([[0, 0, 1, 3]])
    expected = functional.max_unpool1d(values, indices, 2, padding=padding)
    assert_same(k.ops.max_unpool1d(values, indices, 2, padding=padding), expected)


def test_a_gradient_takes_its_inputs_type(k):
    maxima, indices = pooled((2, 8), 1, kernel_size=2)
    gradient = randn(2, 8)
    result = k.ops.max_unpool1d_backward(maxima.bfloat16(), indices, gradient, 2)
    assert_same(result, gradient.gather(1, indices).bfloat16())


@pytest.mark.parametrize("leading", [(0, 3), (2, 0), (0,)])
def test_no_planes_give_an_empty_result(k, leading):
    values = torch.empty(*leading, 2, 3)
    output = k.ops.max_unpool2d(values, values.long(), 2)
    assert output.shape == (*leading, 4, 6)
    assert k.ops.max_unpool2d_backward(values, values.long(), output, 2).shape == values.shape


@pytest.mark.parametrize("bad", [-1, 16, 2**32 + 15, -(2**32) + 15, -(2**63), 2**63 - 1])
def test_an_index_outside_its_plane_is_named_and_harms_nothing(k, bad):
    values, indices = torch.ones(1, 1, 2, 2), torch.tensor([[[[0, 2], [8, bad]]]])
    message = re.escape(f"indices[0, 0, 1, 1] is {bad}; expected 0 to 15")
    with pytest.raises(kiln.BadDataError, match=message):
        k.ops.max_unpool2d(values, indices, 2)
    with pytest.raises(kiln.BadDataError, match=message):
        k.ops.max_unpool2d_backward(values, indices, torch.ones(1, 1, 4, 4), 2)
    indices[0, 0, 1, 1] = 15
    assert_same(k.ops.max_unpool2d(values, indices, 2), last_wins(values, indices, (4, 4)))


def test_the_first_bad_index_is_the_one_named(k):
    maxima, indices = pooled((4, 3, 4000), 1, kernel_size=2)
    indices[2, 1, 1500:] = indices[3][0, 0] = -7
    with pytest.raises(kiln.BadDataError, match=re.escape("indices[2, 1, 1500] is -7")):
        k.ops.max_unpool1d(maxima, indices.int(), 2)


ONES = torch.ones(1, 1, 2, 2)
EMPTY = torch.ones(3, 2, 5, 0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"input": EMPTY, "indices": EMPTY.long(), "kernel_size": 4, "stride": 2},
            "axis 3 (the width) is empty",
        ),
        ({"input": ONES[0, 0]}, "input has shape [2, 2]; expected [N, C, H, W] or [C, H, W]"),
        ({"input": torch.tensor(1.0)}, "input has shape []"),
        ({"input": ONES.short()}, "input is int16"),
        ({"indices": ONES}, "indices is float32; expected int32 or int64"),
        ({"indices": ONES[0].long()}, "indices has shape [1, 2, 2]; expected [1, 1, 2, 2]"),
        ({"kernel_size": (2, 0)}, "kernel_size is [2, 0]; expected 1 or more"),
        ({"kernel_size": (2, 2, 2)}, "kernel_size is [2, 2, 2]; expected one number, or one"),
        ({"kernel_size": ()}, "kernel_size is []"),
        ({"stride": -1}, "stride is [-1]"),
        ({"padding": -(2**63)}, "a height of 18446744073709551620"),
        ({"padding": 2}, "padding is [2], which leaves the output a height of 0"),
        ({"padding": 2**63 - 1}, "a height of -18446744073709551610"),
        ({"stride": 2**63 - 1}, "a height of 9223372036854775809"),
        ({"output_size": (4, 6)}, "output_size is [4, 6]; expected a width from 3 to 5"),
        ({"output_size": (1, 1, 2, 4)}, "expected a height from 3 to 5"),
        ({"output_size": (1, 2, 4, 4)}, "starts with the input's [1, 1]"),
    ],
)
def test_bad_arguments_are_named(k, changes, message):
    arguments = {"input": ONES, "indices": ONES.long(), "kernel_size": 2} | changes
    with pytest.raises(kiln.InvalidArgumentError, match=re.escape(message)):
        k.ops.max_unpool2d(**arguments)
    with pytest.raises(kiln.InvalidArgumentError, match=re.escape(message)):
        k.ops.max_unpool2d_backward(grad_output=torch.ones(1, 1, 4, 4), **arguments)


@pytest.mark.parametrize("kernel", [2**20, 2**31, 2**61])
def test_an_output_too_large_for_memory_is_refused(k, kernel):
    with pytest.raises(kiln.ResourceExhaustedError):
        k.ops.max_unpool2d(ONES, ONES.long(), kernel)


@pytest.mark.parametrize(
    ("values", "gradient", "message"),
    [
        (ONES, torch.ones(1, 1, 4, 5), "grad_output has shape [1, 1, 4, 5]; expected [1, 1, 4, 4]"),
        (ONES, torch.ones(1, 1, 4, 4).int(), "grad_output is int32"),
        (ONES.int(), torch.ones(1, 1, 4, 4), "grad_output is float32; expected int32"),
    ],
)
def test_a_gradient_that_does_not_fit_is_named(k, values, gradient, message):
    with pytest.raises(kiln.InvalidArgumentError, match=re.escape(message)):
        k.ops.max_unpool2d_backward(values, ONES.long(), gradient, 2)


@needs_gpu
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
def test_tensors_may_be_unaligned(k, dtype):
    maxima, indices = pooled((2, 3, 12, 16), 2, kernel_size=2)
    expected = last_wins(maxima.to(dtype), indices, (12, 16))
    given = unaligned(maxima.to(dtype)), unaligned(indices)
    output = unaligned(torch.ones_like(expected))
    k.ops.max_unpool2d(*given, 2, out=output)
    assert_same(output, expected)
    assert_same(k.ops.max_unpool2d_backward(*given, output, 2), given[0])


@needs_gpu
def test_a_huge_plane_is_unpooled_on_both_paths(k):
    count = 2**28 + 1001
    values = torch.randn(1, count, device="cuda").half()
    indices = torch.arange(0, 8 * count, 8, device="cuda") + torch.randint(
        8, (1, count), device="cuda"
    )
    for _ in range(2):
        output = k.ops.max_unpool1d(values, indices, 8)
        assert torch.equal(output.gather(1, indices), values)
        assert torch.equal(k.ops.max_unpool1d_backward(values, indices, output, 8), values)
        assert not output.scatter_(1, indices, 0).any()
        indices = indices.flip(1)
