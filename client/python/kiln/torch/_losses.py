"""The losses, as functions and as modules."""

import numbers

import torch
from torch import Tensor
from torch.nn._reduction import legacy_get_string

from kiln._errors import InvalidArgumentError, warn
from kiln.torch._autograd import Op, autocast, eager
from kiln.torch._connections import Connected, using
from kiln.torch._errors import as_runtime_errors, require_tensors


@eager
def circle_loss(
    features: Tensor | None = None,
    labels: Tensor | None = None,
    margin: float = 0.25,
    gamma: float = 256.0,
    pairs: str = "all",
    *,
    similarities: Tensor | None = None,
) -> Tensor:
    """The circle loss of a batch. Its gradient holds the pairs' weights constant.

    Args:
        features: [B, D], used as given, so normalise the rows first.
        labels: [B], of any integer type.
        pairs: "all", "upper" (i < j) or "per_anchor" (a loss for each row, averaged).
        similarities: [B, B], in place of `features`.
    """
    if (features is None) == (similarities is None):
        with as_runtime_errors():
            raise InvalidArgumentError(
                "circle_loss needs one of features and similarities, and was given "
                + ("neither" if features is None else "both"),
                subject="features",
            )
    name, source = ("similarities", similarities) if features is None else ("features", features)
    require_tensors(**{name: source}, labels=labels)
    assert source is not None and labels is not None
    op = Op("circle_loss", (name,), kept=("logsumexp_positive", "logsumexp_negative"))
    inputs = {name: autocast(source), "labels": labels}
    return op(inputs, margin=margin, gamma=gamma, pairs=pairs)[0]


@eager
def gaussian_nll_loss(
    input: Tensor,
    target: Tensor,
    var: Tensor | float,
    full: bool = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> Tensor:
    """As `torch.nn.functional.gaussian_nll_loss`, and any `var` that broadcasts will do."""
    require_tensors(input=input, target=target)
    input, target = autocast(input, ["cuda"]), autocast(target, ["cuda"])
    if isinstance(var, numbers.Real):
        var = torch.tensor(var, dtype=torch.result_type(input, 1.0), device="cpu")
    require_tensors(var=var)
    assert isinstance(var, Tensor)
    if input.ndim and var.shape == input.shape[:-1]:
        # The server would read it so too, but with a warning if it also broadcasts.
        var = var.unsqueeze(-1)
    inputs = {"input": input, "target": target, "var": autocast(var, ["cuda"])}
    op = Op("gaussian_nll_loss", tuple(inputs))
    return op(inputs, full=bool(full), eps=eps, reduction=reduction)[0]


@eager
def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """As `torch.nn.functional.kl_div`."""
    require_tensors(input=input, target=target)
    if size_average is not None or reduce is not None:
        reduction = legacy_get_string(size_average, reduce)
    elif reduction == "elementwise_mean":
        warn("reduction='elementwise_mean' is deprecated; it is now called 'mean'")
        reduction = "mean"
    elif reduction == "mean":
        # It opens as PyTorch's does, so that a filter for that warning catches this one.
        warn(
            "reduction: 'mean' divides the total loss by the number of elements; for the KL "
            "divergence of each sample, averaged over the batch, use 'batchmean'"
        )
    inputs = {"input": autocast(input), "target": autocast(target)}
    op = Op("kl_div", tuple(inputs))
    return op(inputs, reduction=reduction, log_target=log_target, convention="torch")[0]


class CircleLoss(Connected, torch.nn.Module):
    """`circle_loss` as a module."""

    def __init__(self, margin: float = 0.25, gamma: float = 256.0, pairs: str = "all") -> None:
        super().__init__()
        self.margin = margin
        self.gamma = gamma
        self.pairs = pairs

    @eager
    def forward(
        self,
        features: Tensor | None = None,
        labels: Tensor | None = None,
        *,
        similarities: Tensor | None = None,
    ) -> Tensor:
        with using(self.connection):
            return circle_loss(
                features, labels, self.margin, self.gamma, self.pairs, similarities=similarities
            )

    def extra_repr(self) -> str:
        return f"margin={self.margin}, gamma={self.gamma}, pairs={self.pairs!r}"


class GaussianNLLLoss(Connected, torch.nn.GaussianNLLLoss):
    """As `torch.nn.GaussianNLLLoss`."""

    @eager
    def forward(self, input: Tensor, target: Tensor, var: Tensor | float) -> Tensor:
        with using(self.connection):
            return gaussian_nll_loss(input, target, var, self.full, self.eps, self.reduction)


class KLDivLoss(Connected, torch.nn.KLDivLoss):
    """As `torch.nn.KLDivLoss`."""

    @eager
    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        with using(self.connection):
            return kl_div(input, target, reduction=self.reduction, log_target=self.log_target)
