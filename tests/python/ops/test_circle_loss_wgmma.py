"""Circle loss at the sizes where Hopper's own kernels take each of their paths."""

import pytest
import torch
import torch.nn.functional as F
from circle import MMA_SYNC, SAME_TAG, SUMS, WGMMA, batch, check, each_pairs, has_wgmma, in_kiln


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


@pytest.mark.parametrize(
    ("rows", "width", "dtype", "pairs", "stages"),
    [
        (70, 64, torch.bfloat16, "upper", 0),
        (1000, 64, torch.float16, "all", 6),
        (2900, 192, torch.float16, "upper", 2),
        (4099, 512, torch.bfloat16, "all", 0),
        (9001, 640, torch.bfloat16, "upper", 3),
    ],
    ids=str,
)
def test_halves_read_in_place_give_the_bits_of_packed_ones(
    hopper, rows, width, dtype, pairs, stages
):
    # Blocks have from one tile to twenty. Zeros beside the features make them need packing.
    x, _ = batch("features", rows, width, dtype)
    settings = {"gamma": 2.0, "pairs": pairs, "config": WGMMA | {"STAGES": stages}}
    few, many = torch.randint(3, (rows,)), torch.randint(rows // 4, (rows,))
    for labels in (few.to(torch.int8), many.int(), many % 9 + many // 9 * SAME_TAG):
        in_place, packed = (
            hopper.ops.circle_loss(one, labels, **settings, extra_outputs=SUMS)
            for one in (x, F.pad(x, (0, 8)))
        )
        assert in_place == packed
        assert all(one.isfinite() for one in packed)
    images = hopper.compile("circle_loss", x, labels, **settings).images
    assert [image.name for image in images] == ["triangle.cu"]


@each_pairs
def test_wgmma_gives_the_same_bits_on_every_run(hopper, pairs):
    x, labels = batch("features", 3000, 512, torch.bfloat16)
    runs = [in_kiln(hopper, "features", x, labels, 1.0, WGMMA, WGMMA, pairs=pairs) for _ in "abc"]
    assert all(all(map(torch.equal, run, runs[0])) for run in runs)


@pytest.mark.parametrize("configs", [(MMA_SYNC, WGMMA), (WGMMA, MMA_SYNC)], ids=str)
def test_the_two_passes_may_take_different_products(hopper, configs):
    check(hopper, "features", *batch("features", 300, 515), *configs)
