"""Records what paddlepaddle's fractional pools and unpools give for seeded random calls.

Usage: make_pools.py FILE [--seed N]. pools.npz here is seed 0, from paddlepaddle 3.3.1.
Each call is a line of JSON under "calls", and its tensors are under "<number>.<name>".
"""

import argparse
import json

import numpy as np
import paddle
import paddle.nn.functional as functional


def with_gradient(function, values, rng):
    tensor = paddle.to_tensor(values, stop_gradient=False)
    output, *rest = function(tensor)
    grad_output = rng.integers(-99, 99, output.shape).astype(values.dtype)
    output.backward(paddle.to_tensor(grad_output))
    recorded = {"input": values, "output": output.numpy(), "grad_output": grad_output}
    return recorded | {"grad_input": tensor.grad.numpy()}, rest


def pool(rng, extents, dtype="float32", nan_share=0.0, **attributes):
    name = f"fractional_max_pool{len(extents)}d"
    values = rng.integers(-9, 9, (1, 2, *extents)).astype(dtype)
    # Every other cell at most, as Paddle gives a mask of -1 for a window of nothing else.
    values[..., ::2][rng.random(values[..., ::2].shape) < nan_share] = np.nan
    tensors, (mask,) = with_gradient(
        lambda x: getattr(functional, name)(x, return_mask=True, **attributes), values, rng
    )
    return {"op": name, **attributes}, tensors | {"mask": mask.numpy()}


def pools(rng):
    for rank, most in [(2, 24), (3, 9)]:
        for kernel in [None, [2, 3, 2][:rank]]:
            for _ in range(5):
                extents = rng.integers(5, most, rank)
                size = rng.integers(extents // 2 + 1, extents - (1 if kernel else 0)).tolist()
                yield pool(
                    rng, extents, output_size=size, kernel_size=kernel, random_u=rng.random()
                )
    # Long axes and round numbers put products next to integers, where precision moves an edge.
    for u in [0.1, 0.3, 0.5, 0.7, 0.9]:
        for kernel, size in [(None, 500), ([1, 2], 500), (None, 350)]:
            yield pool(rng, (1, 700), output_size=[1, size], kernel_size=kernel, random_u=u)
    yield pool(rng, (1, 700), "float64", output_size=[1, 500], random_u=0.3)
    yield pool(rng, (9, 11), nan_share=0.5, output_size=[5, 7], kernel_size=[2, 3], random_u=0.4)
    yield pool(rng, (9, 11), output_size=[1, 1], kernel_size=[2, 3], random_u=0.4)
    yield pool(rng, (30, 41), output_size=[2, 3], random_u=0.6)


def unpools(rng):
    for rank, dtype in [(1, "float32"), (2, "float64"), (3, "float32")]:
        name = f"max_unpool{rank}d"
        extents = rng.integers(2, 6, rank)
        size = (2 * extents + 1).tolist()
        values = rng.integers(1, 99, (2, 2, *extents)).astype(dtype)
        indices = rng.integers(0, min(np.prod(size), 40), values.shape).astype("int32")
        attributes = {"kernel_size": 2, "output_size": [2, 2, *size]}

        def unpool(x, name=name, indices=indices, attributes=attributes):
            return [getattr(functional, name)(x, paddle.to_tensor(indices), **attributes)]

        yield (
            {"op": name, **attributes},
            with_gradient(unpool, values, rng)[0] | {"indices": indices},
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    cases = [*pools(rng), *unpools(rng)]
    np.savez_compressed(
        options.path,
        version=paddle.__version__,
        calls=[json.dumps(call) for call, _ in cases],
        **{f"{i}.{name}": array for i, case in enumerate(cases) for name, array in case[1].items()},
    )


if __name__ == "__main__":
    main()
