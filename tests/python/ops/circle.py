"""Circle loss in plain PyTorch, and the check of Kiln's against it."""

import functools
import math

import pytest
import torch
import torch.nn.functional as F
from accuracy import REORDERINGS, assert_accurate

PAIRS = ["all", "upper", "per_anchor"]
SUMS = ("logsumexp_positive", "logsumexp_negative")
MMA_SYNC, WGMMA = {"PRODUCT": 1}, {"PRODUCT": 2}
SAME_TAG = 2**33 - 0x85EBCA6B  # Labels this far apart have one hash.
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
