import itertools
import math

import pytest
import torch
import torch.nn.functional as F
from accuracy import each_float
from circle import (
    MMA_SYNC,
    PAIRS,
    SAME_TAG,
    SUMS,
    WGMMA,
    batch,
    check,
    each_pairs,
    each_source,
    in_kiln,
    in_pytorch,
    products,
)

import kiln


@each_source
@pytest.mark.parametrize(
    ("pairs", "expected"),
    [("all", 4.330933604), ("upper", 2.384512507), ("per_anchor", 1.234310978)],
)
def test_the_worked_example(k, source, pairs, expected):
    x = torch.tensor([[1, 0], [0.6, 0.8], [0, 1], [-0.6, 0.8]], dtype=torch.float64)
    given = {source: x if source == "features" else x @ x.T}
    loss = k.ops.circle_loss(**given, labels=[0, 0, 1, 1], gamma=1, pairs=pairs)
    assert loss.item() == pytest.approx(expected, abs=1e-9)


def test_logits_that_would_overflow_an_exponential(k):
    labels = torch.tensor([0, 0, 1, 1])
    assert k.ops.circle_loss(torch.eye(4), labels).item() == pytest.approx(227.465736, rel=2e-7)
    per_anchor = k.ops.circle_loss(torch.eye(4), labels, pairs="per_anchor")
    assert per_anchor.item() == pytest.approx(224.693147, rel=2e-7)


@each_float
@each_pairs
@each_source
def test_loss_and_gradient_at_odd_sizes(k, source, pairs, dtype):
    for seed, (rows, width) in enumerate([(2, 100), (63, 97), (64, 128), (131, 111), (300, 105)]):
        check(k, source, *batch(source, rows, width, dtype, seed=seed), pairs=pairs)


@each_float
def test_narrow_and_wide_features(k, dtype):
    for width in (1, 3, 515):
        check(k, "features", *batch("features", 70, width, dtype))


@pytest.mark.parametrize("seed", range(4))
def test_random_attributes_and_shapes(k, seed):
    generator = torch.Generator().manual_seed(seed)
    margin, log_gamma, size, width = torch.rand(4, generator=generator).tolist()
    source = ["features", "similarities"][seed // 3]
    x, labels = batch(source, int(20 + 200 * size), int(1 + 150 * width), classes=2 + 9 * seed)
    check(k, source, x, labels, margin=margin - 0.2, gamma=300**log_gamma, pairs=PAIRS[seed % 3])


@pytest.mark.parametrize("pairs", ["all", "upper"])
@pytest.mark.parametrize(("width", "stages"), [(64, 3), (128, 4), (192, 4)])
def test_halves_in_whole_lines_are_read_where_they_are(k, pairs, width, stages):
    # With few blocks each crosses bands, and with many classes most rows of a tile lack positives.
    x, _ = batch("features", 333, width, torch.bfloat16)
    config = {"WARPS": 2, "COLUMNS": 32, "STAGES": stages, "BLOCKS_PER_SM": 1}
    check(k, "features", x, torch.arange(333) * 7 % 150, config, pairs=pairs)


@pytest.mark.parametrize(("rows", "width"), [(37, 3), (37, 100), (37, 257), (37, 1024), (250, 100)])
def test_a_small_batchs_own_kernel_sums_the_similarities_that_the_backward_will(k, rows, width):
    # At so large a gamma a logsumexp is its highest level, and shows that one's every bit.
    x, labels = batch("features", rows, width)
    x[::2] /= 64
    own, tiled = (
        k.ops.circle_loss(x, labels, gamma=2.0**80, pairs="upper", extra_outputs=SUMS, config=one)
        for one in (None, MMA_SYNC)
    )
    assert own[1:] == tiled[1:]


def test_a_small_gamma_leaves_no_slack_for_the_product(k):
    check(k, "features", *batch("features", 200, 100), gamma=1.0)


def test_features_of_very_different_sizes(k):
    x, labels = batch("features", 90, 100)
    x[::3] *= 1e-20
    x[1::3, 5:] *= 1e-4
    x[7] = 0
    check(k, "features", x, labels)
    check(k, "features", 300 * batch("features", 90, 100)[0], labels, gamma=1e-10)


def test_a_loss_far_below_one_keeps_its_digits(k):
    x, labels = torch.eye(2).repeat(2, 1), torch.tensor([0, 1, 0, 1])
    loss, gradient = in_kiln(k, "features", x, labels)
    exact, _, exact_gradient, _ = in_pytorch("features", x.double(), labels)
    assert 0 < exact < 1e-12
    torch.testing.assert_close(loss.double(), exact, rtol=1e-5, atol=0)
    torch.testing.assert_close(gradient.double(), exact_gradient, rtol=1e-5, atol=0)


@each_pairs
@each_source
def test_a_missing_kind_of_pair_gives_zero(k, source, pairs):
    cases = [torch.zeros(0), torch.zeros(1), torch.zeros(70)]
    if pairs != "all":
        cases.append(torch.arange(70))
    for labels in cases:
        x, _ = batch(source, len(labels), 100)
        loss, gradient = in_kiln(k, source, x, labels.long(), pairs=pairs)
        assert loss == 0
        assert torch.equal(gradient, torch.zeros_like(x))


def test_features_of_no_width_have_similarity_zero(k):
    labels = torch.tensor([0, 0, 1])
    loss, gradient = in_kiln(k, "features", torch.zeros(3, 0), labels)
    assert loss.item() == pytest.approx(240 - 16 + math.log(5 * 4), rel=2e-7)
    assert gradient.shape == (3, 0)


@each_pairs
@each_source
def test_nan_in_gives_nan_out(k, source, pairs):
    x, labels = batch(source, 131, 100)
    x[3, 99] = math.nan
    for these, config in itertools.product(
        (labels, torch.zeros_like(labels), torch.arange(131)), products(k, source, x)
    ):
        loss, gradient = in_kiln(k, source, x, these, 1.0, config, config, pairs=pairs)
        assert loss.isnan()
        assert gradient[3].isnan().any()


def test_an_infinite_negative_similarity_gives_an_infinite_loss(k):
    s = torch.tensor([[1, math.inf], [0, 1]])
    assert k.ops.circle_loss(similarities=s, labels=[0, 1]) == math.inf


@each_source
def test_labels_are_compared_at_full_width(k, source):
    x, labels = batch(source, 70, 100)
    expected = k.ops.circle_loss(**{source: x}, labels=labels)
    for same in (labels << 32, 2**62 + labels, (labels - 2).to(torch.int8), labels.to(torch.int32)):
        assert k.ops.circle_loss(**{source: x}, labels=same) == expected


@pytest.mark.parametrize("gamma", [2.0, 256.0, 4096.0])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_many_classes_whose_tags_collide(k, dtype, gamma):
    x, labels = batch("features", 640, 48, dtype, classes=500)
    x[600] = x[3]  # a late pair far above all before it
    check(k, "features", x, labels % 250 + labels // 250 * SAME_TAG, gamma=gamma)


@each_pairs
def test_rows_with_a_few_positive_pairs(k, pairs):
    # Lanes have up to three of them in a tile, or more, also on the diagonal and the ragged edge.
    x, labels = batch("features", 253, 105, classes=35)
    check(k, "features", x, labels, pairs=pairs)


def test_a_huge_similarity_among_ordinary_ones(k):
    x, _ = batch("features", 400, 100)
    x[399] = x[3] = 1e5 * x[3]
    check(k, "features", x, torch.arange(400) // 2, gamma=1e-10)


@each_pairs
def test_every_run_gives_the_same_bits(k, pairs):
    x, labels = batch("features", 300, 100)
    first = in_kiln(k, "features", x, labels, pairs=pairs)
    for _ in range(3):
        assert all(map(torch.equal, in_kiln(k, "features", x, labels, pairs=pairs), first))


@pytest.mark.parametrize(
    ("config", "backward_config"),
    [
        (
            {"WARPS": 2, "COLUMNS": 32, "STAGES": 2},
            {"WARPS": 2, "COLUMNS": 32, "SLICE": 64, "STAGES": 2},
        ),
        ({"WARPS": 1, "COLUMNS": 16, "STAGES": 8}, {"WARPS": 2}),
        ({"WARPS": 8, "WARP_ROWS": 32}, {"WARPS": 8, "SLICE": 256}),
        ({"WARP_ROWS": 32, "COLUMNS": 128, "STAGES": 4}, {"COLUMNS": 128, "STAGES": 4}),
    ],
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_tunables_do_not_change_the_result(k, dtype, config, backward_config):
    arguments = k, "features", *batch("features", 290, 200, dtype), config, backward_config
    # Two stages of 256 + 32 rows, or four of 128 + 128, of 128 bytes each.
    least = 0 if "WARP_ROWS" not in config else 72 if "WARPS" in config else 128
    if least <= {"75": 64, "86": 99, "89": 99, "120": 99}.get(k.device.arch.split("_")[1], 163):
        check(*arguments)
    else:
        with pytest.raises(kiln.InvalidArgumentError, match=f"needs {least << 10} bytes of shared"):
            check(*arguments)


def test_a_product_that_cannot_be_had_is_refused(k):
    x, labels = batch("features", 4, 3, torch.float64)
    with pytest.raises(kiln.InvalidArgumentError, match="PRODUCT 2 is wgmma, which needs"):
        k.ops.circle_loss(x, labels, config=WGMMA)
    with pytest.raises(kiln.InvalidArgumentError, match="PANEL is 4, but applies only with"):
        in_kiln(k, "features", x, labels, backward_config={"PANEL": 4})


def test_per_anchor_is_pytorch_metric_learnings_loss(k):
    losses = pytest.importorskip("pytorch_metric_learning.losses")
    their_loss = losses.CircleLoss(m=0.25, gamma=256)
    # PyTorch's softplus returns z itself above 20, which is off by up to 2e-9.
    their_loss.soft_plus.threshold = 700
    for seed, rows in enumerate((9, 77, 150)):
        # With this many classes, some anchors have no positive.
        raw, labels = batch("features", rows, 100, torch.float64, classes=rows // 2, seed=seed)
        raw = (3 * raw).requires_grad_()
        expected = their_loss(raw, labels)
        x = F.normalize(raw)
        loss, gradient = in_kiln(k, "features", x.detach(), labels, pairs="per_anchor")
        torch.testing.assert_close(loss, expected.detach(), rtol=1e-12, atol=0)
        ours, theirs = (
            torch.autograd.grad(x, raw, gradient)[0],
            torch.autograd.grad(expected, raw)[0],
        )
        assert (ours - theirs).abs().max() <= 1e-12 * theirs.abs().max()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"features": None}, "neither"),
        ({"similarities": torch.eye(4)}, "both"),
        ({"features": torch.ones(4)}, r"features has shape \[4\]"),
        ({"features": None, "similarities": torch.ones(4, 3)}, r"expected \[B, B\]"),
        ({"features": torch.ones(4, 3, dtype=torch.int32)}, "features is int32"),
        ({"labels": torch.zeros(4)}, "labels is float32"),
        ({"labels": torch.arange(5)}, r"labels has shape \[5\]; expected \[4\]"),
        ({"gamma": 0}, "gamma is 0"),
        ({"margin": math.nan}, "margin is nan"),
        ({"pairs": "peranchor"}, "did you mean 'per_anchor'"),
    ],
)
def test_bad_arguments_are_named(k, change, words):
    with pytest.raises(kiln.InvalidArgumentError, match=words):
        k.ops.circle_loss(**{"features": torch.ones(4, 3), "labels": torch.arange(4)} | change)


def test_the_backward_refuses_another_modes_sums(k):
    with pytest.raises(kiln.InvalidArgumentError, match=r"logsumexp_positive .* shape \[4\]"):
        k.ops.circle_loss_backward(torch.eye(4), torch.arange(4), 1.0, 0.0, 0.0, pairs="per_anchor")
