"""Times the ops beside the floor that memory bandwidth sets, on one GPU in one run.

The floor is the bytes that must move over the rate of a 1 GiB device-to-device copy, which PyTorch
measures first. Every time is a median between device events, with L2 flushed before each run.
"""

import argparse
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.nn.functional as F
from triton.testing import do_bench

import kiln

Arguments = dict[str, Any]


@dataclass
class Case:
    op: str
    label: str
    make: Callable[[], Arguments]
    # The forward's outputs that the backward takes.
    saved: list[str] = field(default_factory=list)
    bound_by_memory: bool = True


def circle_arguments(rows: int, width: int, dtype: torch.dtype) -> Arguments:
    features = F.normalize(torch.randn(rows, width)).to(dtype)
    return {"features": features, "labels": torch.randint(max(10, rows // 8), (rows,))}


def gaussian_arguments(shape: tuple[int, ...], dtype: torch.dtype) -> Arguments:
    x, target = torch.randn(2, *shape, dtype=dtype)
    return {"input": x, "target": target, "var": torch.rand(shape, dtype=dtype) + 0.1}


def kl_arguments(dtype: torch.dtype) -> Arguments:
    x, target = torch.randn(2, 8192, 8192).log_softmax(-1)
    return {"input": x.to(dtype), "target": target.exp().to(dtype), "reduction": "batchmean"}


def erfinv_arguments(shape: tuple[int, ...], dtype: torch.dtype) -> Arguments:
    return {"input": (torch.rand(shape) * 1.98 - 0.99).to(dtype)}


def unpool_arguments(shape: tuple[int, ...]) -> Arguments:
    pool = getattr(F, f"max_pool{len(shape) - 2}d")
    pooled, indices = pool(torch.randn(shape), 2, return_indices=True)
    return {"input": pooled, "indices": indices, "kernel_size": 2}


def fractional_arguments(shape: tuple[int, ...], extent: int, kernel: int) -> Arguments:
    axes = len(shape) - 2
    return {
        "input": torch.randn(shape),
        "random_samples": torch.rand(*shape[:2], axes),
        "output_size": [extent] * axes,
        "kernel_size": kernel,
        "return_mask": True,
        "convention": "torch",
    }


def cases() -> Iterator[Case]:
    f32, f64, bf16 = torch.float32, torch.float64, torch.bfloat16
    bind = functools.partial

    def label(shape: tuple[int, ...], dtype: torch.dtype = f32) -> str:
        return f"{'x'.join(map(str, shape))} {str(dtype).removeprefix('torch.')}"

    sums = ["logsumexp_positive", "logsumexp_negative"]
    for rows, width, dtypes in (
        (256, 512, [f32]),
        (4096, 512, [f32, bf16]),
        (16384, 128, [f32, bf16]),
    ):
        for dtype in dtypes:
            make = bind(circle_arguments, rows, width, dtype)
            yield Case("circle_loss", label((rows, width), dtype), make, sums, False)
    shape: tuple[int, ...]
    for shape, dtype in ((128, 512), f32), ((8192, 8192), f32), ((8192, 8192), bf16):
        yield Case("gaussian_nll_loss", label(shape, dtype), bind(gaussian_arguments, shape, dtype))
    for dtype in f32, bf16:
        yield Case("kl_div", label((8192, 8192), dtype), bind(kl_arguments, dtype))
    for shape in (32, 64, 65536), (32, 64, 224, 224), (8, 32, 64, 64, 64):
        yield Case(
            f"max_unpool{len(shape) - 2}d", f"to {label(shape)}", bind(unpool_arguments, shape)
        )
    planes, volumes = (32, 64, 224, 224), (8, 32, 64, 64, 64)
    for shape, extent, kernel in (planes, 158, 2), (planes, 158, 3), (volumes, 45, 2):
        yield Case(
            f"fractional_max_pool{len(shape) - 2}d",
            f"{label(shape)} to {extent}, kernel {kernel}",
            bind(fractional_arguments, shape, extent, kernel),
            ["mask"],
        )
    small, large = (16, 204800), (2**27,)
    for shape, dtype in (small, f32), ((10, 20, 30, 40, 5, 6), f64), (large, f32), (large, bf16):
        yield Case("erfinv", label(shape, dtype), bind(erfinv_arguments, shape, dtype))


def copy_bytes_per_us() -> float:
    source = torch.randn(1 << 28)
    target = torch.empty_like(source)
    milliseconds = do_bench(lambda: target.copy_(source), rep=100, return_mode="median")
    return float(2 * source.nbytes / (1e3 * milliseconds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the cases whose names hold all of these")
    words = parser.parse_args().words

    torch.set_default_device("cuda")
    torch.manual_seed(0)
    rate = copy_bytes_per_us()
    print(f"{torch.cuda.get_device_name()}: copies at {rate / 1e6:.2f} TB/s\n")
    print("| Case | Forward (µs) | Floor (µs) | Ratio | Backward (µs) |\n|---|--:|--:|--:|--:|")
    with kiln.connect(require_gpu=True) as k:
        for case in cases():
            name = f"`{case.op}` {case.label}"
            if not all(word in name for word in words):
                continue
            arguments = case.make()
            forward = k.bench(case.op, **arguments)
            outputs = k.run(case.op, **arguments, extra_outputs=case.saved).outputs
            arguments |= {saved: outputs[saved] for saved in case.saved}
            arguments["grad_output"] = torch.randn_like(outputs["output"])
            backward = k.bench(f"{case.op}_backward", **arguments)
            floor = forward.bytes_moved / rate
            beside = (
                f"{floor:.1f} | {forward.median_us / floor:.2f}" if case.bound_by_memory else "|"
            )
            print(f"| {name} | {forward.median_us:.1f} | {beside} | {backward.median_us:.1f} |")


if __name__ == "__main__":
    main()
