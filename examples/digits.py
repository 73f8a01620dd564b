"""Learns an embedding of handwritten digits with circle loss, in Kiln and in plain PyTorch.

Both runs start from the same weights and see the same batches. The score is retrieval accuracy:
how often a held-out image's nearest training image shows the same digit. It needs scikit-learn,
and no GPU.
"""

import time
from collections.abc import Callable

import torch
import torch.nn.functional as F
from sklearn.datasets import load_digits
from torch import Tensor, nn

import kiln.torch

MARGIN = 0.25
GAMMA = 16.0
WIDTH = 8
BATCH = 64
EPOCHS = 15
RATE = 5e-3
HELD_OUT = 517

Loss = Callable[[Tensor, Tensor], Tensor]
Images = tuple[Tensor, Tensor]


def plain_circle_loss(features: Tensor, labels: Tensor) -> Tensor:
    """Over the pairs with i < j. Unlike Kiln's, it stores every similarity."""
    similarities = features @ features.T
    upper = torch.ones_like(similarities, dtype=torch.bool).triu(1)
    same = labels[:, None] == labels
    positive, negative = similarities[upper & same], similarities[upper & ~same]
    pull = -GAMMA * (1 + MARGIN - positive.detach()).relu() * (positive - 1 + MARGIN)
    push = GAMMA * (negative.detach() + MARGIN).relu() * (negative - MARGIN)
    return F.softplus(pull.logsumexp(0) + push.logsumexp(0))


def split_digits() -> tuple[Images, Images]:
    digits = load_digits()
    images = torch.tensor(digits.data / 16, dtype=torch.float32)
    labels = torch.tensor(digits.target)
    order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(0))
    known, held_out = order[HELD_OUT:], order[:HELD_OUT]
    return (images[known], labels[known]), (images[held_out], labels[held_out])


def new_network() -> nn.Module:
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, WIDTH))


def train(network: nn.Module, loss_of: Loss, images: Tensor, labels: Tensor) -> float:
    """Gives the last epoch's mean loss."""
    optimiser = torch.optim.Adam(network.parameters(), lr=RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, EPOCHS)
    for _ in range(EPOCHS):
        losses = []
        for batch in torch.split(torch.randperm(len(labels)), BATCH):
            loss = loss_of(F.normalize(network(images[batch])), labels[batch])
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            optimiser.step()
            losses.append(loss.item())
        schedule.step()
    return sum(losses) / len(losses)


@torch.no_grad()
def retrieval_accuracy(network: nn.Module, known: Images, held_out: Images) -> float:
    similarities = F.normalize(network(held_out[0])) @ F.normalize(network(known[0])).T
    return (known[1][similarities.argmax(1)] == held_out[1]).float().mean().item()


def main() -> None:
    # The network is too small to gain from more, and the emulator needs the cores.
    torch.set_num_threads(1)
    known, held_out = split_digits()
    print(f"Kiln is running on {kiln.torch.get_connection().device.name}")
    print(f"untrained: accuracy {retrieval_accuracy(new_network(), known, held_out):.1%}")
    losses: dict[str, Loss] = {
        "Kiln": kiln.torch.CircleLoss(MARGIN, GAMMA, pairs="upper"),
        "PyTorch": plain_circle_loss,
    }
    for name, loss_of in losses.items():
        network, started = new_network(), time.monotonic()
        loss = train(network, loss_of, *known)
        seconds = time.monotonic() - started
        accuracy = retrieval_accuracy(network, known, held_out)
        print(f"{name + ':':10} accuracy {accuracy:.1%}, loss {loss:.3f}, {seconds:.1f} s")


if __name__ == "__main__":
    main()
