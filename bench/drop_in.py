"""Times one unedited load_inline program under Kiln and under PyTorch.

Each figure is from a new process, after its imports and with its CUDA context made, and ends with
the first result on the host. PyTorch's needs nvcc. Without a GPU the figures end when load_inline
returns, since PyTorch's module could not be called, and are marked so. PyTorch builds an edited
kernel in the same way in any process, so one figure of its serves for both rows.
"""

import argparse
import importlib
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch

CPP = "torch::Tensor swish(torch::Tensor x, double scale);"
CUDA = """
__global__ void swish_kernel(const float* x, float* y, float scale, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = scale * x[i] / (1.0f + expf(-x[i])) + IN_KERNEL;
}

torch::Tensor swish(torch::Tensor x, double scale) {
    TORCH_CHECK(x.is_cuda() && x.is_contiguous(), "x must be a contiguous CUDA tensor");
    auto y = torch::empty_like(x);
    const int n = x.numel();
    swish_kernel<<<(n + 255) / 256, 256>>>(
        x.data_ptr<float>(), y.data_ptr<float>(), scale * IN_HOST, n);
    return y;
}
"""
MODULES = {"kiln": "kiln.torch.cpp_extension", "pytorch": "torch.utils.cpp_extension"}
CALLS = 20_000


def measure(who: str, in_host: float, in_kernel: float) -> dict[str, float]:
    load_inline = importlib.import_module(MODULES[who]).load_inline
    x = torch.randn(4096, device="cuda" if torch.cuda.is_available() else "cpu")
    name = f"swish_{str(in_host)[2:]}"
    source = CUDA.replace("swish(", f"{name}(").replace("IN_HOST", repr(in_host))
    source = source.replace("IN_KERNEL", f"{in_kernel!r}f")
    started = time.perf_counter()
    module = load_inline(name, CPP.replace("swish", name), source, functions=[name])
    swish = getattr(module, name)
    y = swish(x, 2.0).cpu() if x.is_cuda else None
    figures = {"ms": 1e3 * (time.perf_counter() - started)}
    if y is not None:
        torch.testing.assert_close(y, (2 * in_host * x * x.sigmoid() + in_kernel).cpu())
        started = time.perf_counter()
        for _ in range(CALLS):
            swish(x, 2.0)
        torch.cuda.synchronize()
        figures["call_us"] = 1e6 * (time.perf_counter() - started) / CALLS
    return figures


def in_new_process(who: str, *salts: float) -> dict[str, float]:
    command = [sys.executable, __file__, "--child", who, *map(repr, salts)]
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    return dict(json.loads(output.splitlines()[-1]))


def rows_of(who: str, repeats: int) -> dict[str, float]:
    runs: dict[str, list[float]] = {}
    for _ in range(repeats):
        host, kernel, edited = (1 + random.random() for _ in range(3))
        for row, salt in [("New source", kernel), ("Kernel edited", edited), ("Unchanged", edited)]:
            figures = in_new_process(who, host, salt)
            runs.setdefault(f"{row}, ms", []).append(figures["ms"])
            if row == "Kernel edited":
                again = figures.get("again_ms", figures["ms"])
                runs.setdefault("Kernel edited, same process, ms", []).append(again)
            if "call_us" in figures:
                runs.setdefault("Each call, us", []).append(figures["call_us"])
    return {row: statistics.median(times) for row, times in runs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-pytorch", action="store_true", help="skip its minutes of building")
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        who, (in_host, in_kernel) = options.child[0], map(float, options.child[1:])
        figures = measure(who, in_host, in_kernel)
        for _ in range(2 if who == "kiln" else 0):
            figures["again_ms"] = measure(who, in_host, 1 + random.random())["ms"]
        print(json.dumps(figures))
        return
    has_gpu = torch.cuda.is_available()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["KILN_CACHE_DIR"] = os.environ["TORCH_EXTENSIONS_DIR"] = folder
        # PyTorch looks for ninja on PATH alone, and pip puts it beside Python.
        os.environ["PATH"] += f"{os.pathsep}{Path(sys.executable).parent}"
        capability = torch.cuda.get_device_capability() if has_gpu else (9, 0)
        os.environ["TORCH_CUDA_ARCH_LIST"] = "{}.{}".format(*capability)
        # PyTorch builds on two cores, and with many to spare it does so beside Kiln's runs.
        with ThreadPoolExecutor(2 if len(os.sched_getaffinity(0)) >= 8 else 1) as pool:
            pytorchs = None if options.no_pytorch else pool.submit(rows_of, "pytorch", 1)
            first = pool.submit(in_new_process, "kiln", 1.5, 1.5).result()["ms"]
            ours, theirs = rows_of("kiln", 3), pytorchs.result() if pytorchs else {}
    print(torch.cuda.get_device_name() if has_gpu else "No GPU: until load_inline returns")
    print("\n| | Kiln | PyTorch | Ratio |\n|---|--:|--:|--:|")
    print(f"| The first ever, which precompiles, ms | {first:,.1f} | | |")
    for row, figure in ours.items():
        peer = f"{theirs[row]:,.1f} | {theirs[row] / figure:.1f}" if theirs else "|"
        print(f"| {row} | {figure:,.1f} | {peer} |")


if __name__ == "__main__":
    main()
