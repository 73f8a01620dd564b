"""What the tests of the pooling ops share."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

GOLDEN = Path(__file__).parent / "golden"

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

each_paddle_source = pytest.mark.parametrize(
    "source",
    [
        "golden",
        pytest.param(
            "live",
            marks=pytest.mark.skipif(
                os.environ.get("KILN_TEST_ALL") != "1",
                reason="paddlepaddle is installed only by scripts/test --all",
            ),
        ),
    ],
)


def paddle_cases(source, family, folder):
    """Gives (op, attributes, tensors) for each call that Paddle made to an op of the family."""
    path = GOLDEN / "pools.npz"
    if source == "live":
        path = folder / path.name
        subprocess.run([sys.executable, GOLDEN / "make_pools.py", path, "--seed=1"], check=True)
    cases = []
    with np.load(path) as recorded:
        for i, call in enumerate(map(json.loads, recorded["calls"])):
            keys = [key for key in recorded if key.startswith(f"{i}.")]
            tensors = {key.split(".")[1]: torch.from_numpy(recorded[key]) for key in keys}
            cases.append((call.pop("op"), call, tensors))
    cases = [case for case in cases if case[0].startswith(family)]
    assert cases
    return cases


def assert_same(actual, expected):
    torch.testing.assert_close(actual.cpu(), expected.cpu(), rtol=0, atol=0, equal_nan=True)


def randn(*shape, dtype=torch.float32, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(shape, generator=generator, dtype=torch.float64).to(dtype)


def unaligned(tensor):
    """A copy on the GPU that starts one element past an aligned address."""
    memory = torch.empty(tensor.numel() + 1, dtype=tensor.dtype, device="cuda")
    return memory[1:].view(tensor.shape).copy_(tensor)
