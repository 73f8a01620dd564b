import contextlib
import functools
import itertools
import math
import threading

import pytest
import torch
import torch.nn.functional as F
from accuracy import REORDERINGS, assert_accurate, each_float

import kiln

PAIRS = ["all", "upper", "per_anchor"]
SUMS = ("logsumexp_positive", "logsumexp_negative")
MMA_SYNC, WGMMA = {"PRODUCT": 1}, {"PRODUCT": 2}
each_pairs = pytest.mark.parametrize("pairs", PAIRS)
each_source = pytest.mark.parametrize("source", ["features", "similarities"])


def logits(similarities, labels, margin, gamma, pairs, first_row=0):
    """Of the positive and the negative pairs of some rows, with -inf for what is neither."""
    s = similarities
    rows = torch.arange(first_row, first_row + len(s), device=s.device)[:, None]
    columns = torch.arange(len(labels), device=s.device)
    counted = {"all": rows >= 0, "upper": rows < columns, "per_anchor": rows != columns}[pairs]
    same = labels[rows] == labels
    a = -gamma * (1 + margin - s.detach()).clamp_min(0) * (s - 1 + margin)
    b = gamma * (s.detach() + margin).clamp_min(0) * (s - margin)
    return a.where(counted & same, -math.inf), b.where(counted & ~same, -math.inf)


def in_pytorch(source, x, labels, margin=0.25, gamma=256.0, pairs="all"):
    """The loss and its gradient by autograd, each with the summed magnitudes of its terms."""
    x = x.clone().requires_grad_()
    s = x @ x.T if source == "features" else x * 1
    a, b = logits(s, labels, margin, gamma, pairs)
    if pairs != "per_anchor":
        a, b = a.reshape(1, -1), b.reshape(1, -1)
    valid = (a != -math.inf).any(1) & (b != -math.inf).any(1)
    positive, negative = a[valid].logsumexp(1), b[valid].logsumexp(1)
    count = max(int(valid.sum()), 1)
    loss = torch.logaddexp(positive + negative, torch.zeros_like(positive)).sum() / count
    gradient, slopes = torch.autograd.grad(loss, (x, s))
    terms = (slopes.abs() + slopes.abs().T) @ x.abs() if source == "features" else slopes.abs()
    scale = (positive.abs() + negative.abs()).sum() / count
    return loss.detach(), scale.detach(), gradient, terms.detach()


def in_kiln(k, source, x, labels, grad_output=1.0, config=None, backward_config=None, **attributes):
    call = {source: x, "labels": labels, **attributes}
    loss, *sums = k.ops.circle_loss(**call, extra_outputs=SUMS, config=config)
    call |= dict(zip(SUMS, sums, strict=True))
    return loss, k.ops.circle_loss_backward(**call, grad_output=grad_output, config=backward_config)


def has_wgmma(k):
    return k.info().devices[0].device.arch == "sm_90"


def products(k, source, x):
    """The configurations that choose each instruction that can multiply x here."""
    if source != "features" or x.dtype == torch.float64:
        return [None]
    # A small float32 batch has a kernel of its own, which is only the default.
    return [None] * (x.dtype == torch.float32) + [MMA_SYNC] + [WGMMA] * has_wgmma(k)


def check(k, source, x, labels, config=None, backward_config=None, **attributes):
    configs = [(config, backward_config)] if config else [(c, c) for c in products(k, source, x)]
    exact_loss, scale, exact_gradient, terms = in_pytorch(source, x.double(), labels, **attributes)

    def peers():
        generator = torch.Generator().manual_seed(0)
        for _ in range(REORDERINGS):
            # Moving rows would change which of an asymmetric matrix's pairs are upper ones.
            moves = source == "features" or attributes.get("pairs") != "upper"
            rows = torch.randperm(len(x), generator=generator) if moves else torch.arange(len(x))
            columns = (
                torch.randperm(x.shape[1], generator=generator) if source == "features" else rows
            )
            peer = in_pytorch(source, x[rows][:, columns], labels[rows], **attributes)
            yield peer[0], -0.5 * peer[2][rows.argsort()][:, columns.argsort()]

    # Kiln computes halves in float32, so it is not given the slack of PyTorch's half arithmetic.
    others = functools.cache(lambda: list(peers()) if x.dtype == torch.float32 else [])
    for both in configs:
        loss, gradient = in_kiln(k, source, x, labels, -0.5, *both, **attributes)
        assert loss.dtype == gradient.dtype == x.dtype
        assert_accurate(loss, exact_loss, scale, lazily(others, 0))
        assert_accurate(
            gradient, -0.5 * exact_gradient, terms / 2, lazily(others, 1), max_norm=True
        )


def lazily(results, which):
    for result in results():
        yield result[which]


def batch(source, rows, width, dtype=torch.float32, classes=5, seed=0):
    """Unit vectors that cluster by label, or an asymmetric matrix of similarities."""
    generator = torch.Generator().manual_seed(seed)
    labels = torch.randint(classes, (rows,), generator=generator)
    centres = torch.randn(classes, width, generator=generator, dtype=torch.float64)
    x = F.normalize(
        centres[labels] + torch.randn(rows, width, generator=generator, dtype=torch.float64)
    )
    if source == "similarities":
        x = x @ x.T + 0.1 * torch.randn(rows, rows, generator=generator, dtype=torch.float64)
    return x.to(dtype), labels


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
    # The hash adds the upper word times this to the lower.
    twin = 2**33 - 0x85EBCA6B
    check(k, "features", x, labels % 250 + labels // 250 * twin, gamma=gamma)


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


@pytest.fixture
def hopper(k):
    if not has_wgmma(k):
        pytest.skip("wgmma needs a Hopper GPU")
    return k


@each_pairs
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize(
    ("rows", "width", "tunables"),
    [
        (2177, 250, {}),
        (2600, 321, {"STAGES": 3}),
        (2304, 640, {"STAGES": 4}),
        (2100, 500, {"STAGES": 2}),
        (4500, 40, {"STAGES": 6}),
    ],
)
def test_wgmma_over_several_panels(hopper, rows, width, tunables, dtype, pairs):
    # Even and odd counts of bands and of feature tiles; rows that stay and rows that do not fit.
    # The small gamma spreads the gradient, so that every tile matters.
    x, labels = batch("features", rows, width, dtype, classes=rows // 16)
    config = WGMMA | tunables
    check(hopper, "features", x, labels, config, config | {"PANEL": 4}, gamma=2.0, pairs=pairs)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize(("rows", "width"), [(1100, 500), (1250, 200), (1250, 70)])
def test_wgmma_over_one_panel(hopper, rows, width, dtype):
    x, labels = batch("features", rows, width, dtype, classes=rows // 16)
    check(hopper, "features", x, labels, WGMMA, WGMMA, gamma=2.0)


@each_pairs
def test_wgmma_gives_the_same_bits_on_every_run(hopper, pairs):
    x, labels = batch("features", 3000, 512, torch.bfloat16)
    runs = [in_kiln(hopper, "features", x, labels, 1.0, WGMMA, WGMMA, pairs=pairs) for _ in "abc"]
    assert all(all(map(torch.equal, run, runs[0])) for run in runs)


@pytest.mark.parametrize("configs", [(MMA_SYNC, WGMMA), (WGMMA, MMA_SYNC)], ids=str)
def test_the_two_passes_may_take_different_products(hopper, configs):
    check(hopper, "features", *batch("features", 300, 515), *configs)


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


def in_chunks(x, labels, pairs, chunk=2048):
    """As in_pytorch, in the dtype of x, without ever holding more than `chunk` rows of S."""

    def pieces():
        for first in range(0, len(x), chunk):
            s = (x[first : first + chunk] @ x.T).requires_grad_()
            yield slice(first, first + chunk), s, logits(s, labels, 0.25, 256, pairs, first)

    by_row = [torch.stack([kind.detach().logsumexp(1) for kind in both]) for _, _, both in pieces()]
    sums = torch.cat(by_row, 1)
    if pairs != "per_anchor":
        sums = sums.logsumexp(1, keepdim=True)
    z = sums.sum(0)
    assert z.isfinite().all()
    gradient, terms = torch.zeros_like(x), torch.zeros_like(x)
    for rows, s, both in pieces():
        own = rows if pairs == "per_anchor" else slice(None)
        share = (z[own].sigmoid() / len(z))[:, None]
        weights = [
            share * (kind.detach() - sums[i, own, None]).exp() for i, kind in enumerate(both)
        ]
        (slopes,) = torch.autograd.grad(both, s, weights)
        for total, g, features in ((gradient, slopes, x), (terms, slopes.abs(), x.abs())):
            total[rows] += g @ features
            total += g.T @ features[rows]
    return F.softplus(z, threshold=700).mean(), sums.abs().sum(0).mean(), gradient, terms


@each_pairs
def test_the_chunked_reference_is_the_plain_one(pairs):
    x, labels = batch("features", 50, 8, torch.float64)
    torch.testing.assert_close(
        in_chunks(x, labels, pairs, 16), in_pytorch("features", x, labels, pairs=pairs)
    )


@contextlib.contextmanager
def peak_memory(k):
    """Gives a list whose last item will be the most that the worker's pool ever held."""
    peaks, done = [0], threading.Event()

    def watch():
        while not done.wait(0.002):
            peaks.append(max(peaks[-1], k.info().devices[0].reserved_bytes))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peaks
    finally:
        done.set()
        watcher.join()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize(
    ("rows", "width", "dtype", "pairs"),
    [
        (131072, 128, torch.float32, "all"),
        (40000, 512, torch.bfloat16, "all"),
        *itertools.product([9001], [200], [torch.float32, torch.bfloat16, torch.float64], PAIRS),
    ],
    ids=str,
)
def test_a_huge_batch_agrees_with_float64_in_under_a_gigabyte(
    start_server, rows, width, dtype, pairs
):
    x, labels = batch("features", rows, width, dtype, classes=rows // 64)
    with kiln.connect(start_server().address, require_gpu=True) as k, peak_memory(k) as peaks:
        loss, gradient = in_kiln(k, "features", x, labels, pairs=pairs)
    assert 2 * x.nbytes <= peaks[-1] < 1e9

    x, labels = x.cuda(), labels.cuda()
    exact_loss, scale, exact_gradient, terms = in_chunks(x.double(), labels, pairs)
    peer = in_chunks(x, labels, pairs) if dtype == torch.float32 else None
    error = (gradient.cuda() - exact_gradient).abs().max() / exact_gradient.abs().max()
    print(f"{peaks[-1] / 1e6:.0f} MB; loss {loss:.9g} for {exact_loss:.9g}; gradient {error:.2g}")
    assert_accurate(loss, exact_loss, scale, peer[:1] if peer else ())
    assert_accurate(gradient, exact_gradient, terms, peer[2:3] if peer else (), max_norm=True)
