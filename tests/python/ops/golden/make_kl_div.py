"""Records Paddle's kl_div and its gradient on seeded cases.

Usage: make_kl_div.py FILE [SEED]. kl_div.npz beside this script is seed 0, from paddlepaddle 3.3.1.
"""

import itertools
import sys

import numpy as np
import paddle

REDUCTIONS = ["none", "sum", "mean", "batchmean"]
SPECIAL = [-1, -0.0, 0, 0.5, np.inf, -np.inf, np.nan]


def cases(random):
    for reduction, log_target in itertools.product(REDUCTIONS, [False, True]):
        shape = random.choice([1, 2, 3, 5, 7], random.integers(1, 4))
        dtype = random.choice(["float32", "float64"])
        x, t = random.uniform(-5, 1, shape), random.uniform(-0.3, 1, shape)
        yield x.astype(dtype), t.astype(dtype), reduction, log_target
    for reduction, shape in itertools.product(REDUCTIONS, [(), (0, 3), (3, 0)]):
        yield np.full(shape, -1, "float32"), np.full(shape, 0.5, "float32"), reduction, False
    x, t = np.meshgrid(np.float32(SPECIAL), np.float32([*SPECIAL, 1e-40]))
    yield x, t, "none", False
    yield x, t, "none", True


def main(path, seed="0"):
    random = np.random.default_rng(int(seed))
    arrays = {}
    for number, (x, t, reduction, log_target) in enumerate(cases(random)):
        leaf = paddle.to_tensor(x, stop_gradient=False)
        output = paddle.nn.functional.kl_div(leaf, paddle.to_tensor(t), reduction, log_target)
        grad_output = np.asarray(random.uniform(-2, 2, tuple(output.shape)), x.dtype)
        output.backward(paddle.to_tensor(grad_output))
        case = f"{number} {reduction} {log_target}"
        arrays[f"{case} elements"] = np.stack([x, t, leaf.grad.numpy()])
        arrays[f"{case} results"] = np.stack([output.numpy(), grad_output])
    np.savez_compressed(path, **arrays)


if __name__ == "__main__":
    main(*sys.argv[1:])
