"""Circle loss on batches whose similarities would not fit in memory."""

import contextlib
import itertools
import threading

import pytest
import torch
import torch.nn.functional as F
from accuracy import assert_accurate
from circle import (
    PAIRS,
    batch,
    each_pairs,
    in_kiln,
    in_pytorch,
    logits,
)

import kiln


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
