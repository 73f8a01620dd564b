"""Times the way from new source to its first result on the host, beside CuPy and PyTorch.

The server is already up, and its cache starts empty. Each source has a random constant in its code,
so that no cache of Kiln's, CuPy's, NVRTC's or the driver's has seen it, and each result is checked.
A peer that is not installed, or has no GPU, is reported as absent.
"""

import argparse
import contextlib
import json
import multiprocessing
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np

import kiln
from first_calls import op_cases

N, BLOCK = 4096, 256
RESTARTS = 5
X = np.random.default_rng(0).standard_normal(N, np.float32)

KERNEL = """
extern "C" __global__ void swish(const float* x, float* y, float scale, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = scale * x[i] / (1.0f + expf(-x[i])) + SALTf;
}
"""
WRAPPER = "torch::Tensor swish_cuda(torch::Tensor x, double scale)"
PYTORCH_STYLE = f"""
#include <torch/extension.h>
#include <cuda_runtime.h>
{KERNEL}
{WRAPPER} {{
    auto y = torch::empty_like(x);
    const int n = x.numel();
    swish<<<(n + 255) / 256, 256>>>(x.data_ptr<float>(), y.data_ptr<float>(), scale, n);
    return y;
}}
"""


@dataclass
class Row:
    """A median, and its target as the largest ratio to another time. None is an absent peer."""

    what: str
    ms: float | None
    beside: str = ""
    beside_ms: float | None = None
    most_ratio: float | None = None
    samples_ms: tuple[float, ...] = ()

    def __str__(self) -> str:
        cells = [self.what, "absent" if self.ms is None else f"{self.ms:.2f}", self.beside]
        if self.ms is not None and self.beside_ms and self.most_ratio:
            ratio = self.ms / self.beside_ms
            met = "met" if ratio <= self.most_ratio else "MISSED"
            cells += [f"{ratio:.3g}", f"{self.most_ratio:g}", met]
        else:
            cells += ["", f"{self.most_ratio:g}", "no peer"] if self.most_ratio else [""] * 3
        return f"| {' | '.join(cells)} |"


def table_of(rows: list[Row]) -> str:
    heading = ["| Source to result | ms | Beside | Ratio | Target | |", "|---|--:|---|--:|--:|---|"]
    return "\n".join([*heading, *map(str, rows)])


def new_salt() -> float:
    return 1 + random.SystemRandom().randrange(1 << 23) / (1 << 23)


def timed(run: Callable[[str], Any], template: str, salt: float) -> float:
    source = template.replace("SALT", repr(salt))
    started = time.perf_counter()
    y = run(source)
    milliseconds = 1e3 * (time.perf_counter() - started)
    x = X.astype(np.float64)
    np.testing.assert_allclose(y, 2 * x / (1 + np.exp(-x)) + salt, rtol=1e-5, atol=1e-6)
    return milliseconds


def through_kiln(k: kiln.Connection, cache: str) -> Callable[[str], Any]:
    def run(source: str) -> Any:
        module = k.load_inline(source)
        y = np.empty_like(X)
        report = module.swish[N // BLOCK, BLOCK](X, y, 2.0, N)
        if (module.cache, report.cache) != (cache, "memory"):
            sys.exit(f"the image came from {module.cache}, then {report.cache}; expected {cache}")
        return y

    return run


def through_cupy() -> Callable[[str], Any] | None:
    try:
        import cupy

        cupy.zeros(1).get()
    except (ImportError, RuntimeError) as error:
        print(f"CuPy is absent: {error}", file=sys.stderr)
        return None

    def run(source: str) -> Any:
        kernel = cupy.RawKernel(source, "swish")
        x, y = cupy.asarray(X), cupy.empty(N, np.float32)
        kernel((N // BLOCK,), (BLOCK,), (x, y, np.float32(2), np.int32(N)))
        return y.get()

    return run


def time_pytorch(folder: str) -> float | None:
    """In a process of its own. Importing PyTorch and making its context are not counted."""
    try:
        import torch
        from torch.utils.cpp_extension import load_inline

        if not torch.cuda.is_available():
            raise RuntimeError("PyTorch finds no GPU")
        torch.zeros(1, device="cuda")
        # PyTorch looks for ninja on PATH alone, and pip puts it beside Python.
        os.environ["PATH"] += f"{os.pathsep}{Path(sys.executable).parent}"
        os.environ["TORCH_CUDA_ARCH_LIST"] = "{}.{}".format(*torch.cuda.get_device_capability())

        def run(source: str) -> Any:
            module = cast(Any, load_inline)(
                "first_result",
                f"{WRAPPER};",
                source,
                functions="swish_cuda",
                build_directory=folder,
            )
            return module.swish_cuda(torch.from_numpy(X).cuda(), 2.0).cpu().numpy()

        return timed(run, PYTORCH_STYLE, new_salt())
    except (ImportError, RuntimeError, OSError) as error:
        print(f"PyTorch's load_inline is absent: {str(error)[:500]}", file=sys.stderr)
        return None


def time_ops(k: kiln.Connection, cache: str) -> dict[str, float]:
    times = {}
    for op, arguments, wanted in op_cases():
        started = time.perf_counter()
        result = k.run(op, **arguments)
        times[op] = 1e3 * (time.perf_counter() - started)
        np.testing.assert_allclose(result.output, wanted, rtol=1e-4, atol=1e-6, err_msg=op)
        if result.cache != cache:
            sys.exit(f"{op}'s image came from {result.cache}; expected {cache}")
    return times


@contextlib.contextmanager
def served(cache: Path) -> Iterator[kiln.Connection]:
    """Not a private server, which warms nothing until it is asked."""
    program = os.environ.get("KILN_SERVER_PROGRAM", "kiln-server")
    flags = ["--listen", "127.0.0.1:0", "--cache-dir", str(cache), "--log-level", "warn"]
    with subprocess.Popen([program, *flags], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            with kiln.connect(server.stdout.readline().split()[-1]) as k:
                yield k
        finally:
            server.terminate()


def wait_for_spare(k: kiln.Connection) -> None:
    """A server that is up has warmed its worker for users' kernels and its compiler."""
    # The emulator keeps none, since its workers start at once.
    deadline = time.monotonic() + (0 if k.device.emulated else 10)
    while not k.info().devices[0].spare_workers and time.monotonic() < deadline:
        time.sleep(0.05)
    time.sleep(1)


def measure(folder: Path, repeats: int) -> tuple[str, list[Row]]:
    cupy = through_cupy()
    salts = [new_salt() for _ in range(repeats)]
    samples: dict[str, list[float]] = {name: [] for name in ("cupy", "new", "style", "fresh")}
    with served(folder / "kiln") as k:
        device = k.device.name
        wait_for_spare(k)
        ours = through_kiln(k, "compiled")
        first = timed(ours, KERNEL, new_salt())
        cupy_first = timed(cupy, KERNEL, new_salt()) if cupy else None
        for salt in salts:
            if cupy:
                samples["cupy"].append(timed(cupy, KERNEL, new_salt()))
            samples["new"].append(timed(ours, KERNEL, salt))
            samples["style"].append(timed(ours, PYTORCH_STYLE, new_salt()))
        for _ in range(3):
            wait_for_spare(k)
            with kiln.connect(k.address) as fresh:
                samples["fresh"].append(timed(through_kiln(fresh, "compiled"), KERNEL, new_salt()))
        ops = time_ops(k, "compiled")
    restarted = []
    for _ in range(RESTARTS):
        with served(folder / "kiln") as k:
            wait_for_spare(k)
            restarted.append(timed(through_kiln(k, "disk"), KERNEL, salts[0]))
    with served(folder / "kiln") as k:
        wait_for_spare(k)
        again = [timed(through_kiln(k, "disk"), KERNEL, salt) for salt in salts]
        ops_again = time_ops(k, "disk")

    def row(what: str, times: list[float], *beside: Any) -> Row:
        median = statistics.median(times) if times else None
        return replace(Row(what, median, *beside), samples_ms=tuple(times))

    peer = row("CuPy RawKernel", samples["cupy"])
    near_cupy = ("CuPy", peer.ms, 1.3)
    new = row("Kiln load_inline", samples["new"], *near_cupy)
    tenth = ("its compile", new.ms, 0.1)
    return device, [
        peer,
        Row("CuPy RawKernel, the process's first", cupy_first),
        new,
        row("Kiln load_inline, PyTorch-style source", samples["style"], *near_cupy),
        row("Kiln load_inline, a connection's first", samples["fresh"], *near_cupy),
        Row("Kiln load_inline, the server's first", first, "CuPy's first", cupy_first, 1.3),
        row("Kiln load_inline, from disk", again[1:], *tenth),
        row("Kiln load_inline, from disk, the server's first", restarted, *tenth),
        *(Row(f"`{op}`, first call", ms, "load_inline", None, 0.01) for op, ms in ops.items()),
        *(Row(f"`{op}`, from disk", ops_again[op], "its compile", ops[op], 0.1) for op in ops),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, metavar="FILE", help="where to write the rows too")
    parser.add_argument("--repeats", type=int, default=12, help="sources for each median")
    parser.add_argument("--no-pytorch", action="store_true", help="skip its minute of building")
    flags = parser.parse_args()
    if flags.repeats < 2:
        parser.error("--repeats must be 2 or more")

    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        os.environ["CUPY_CACHE_DIR"] = f"{folder}/cupy"
        build = None if flags.no_pytorch else pool.submit(time_pytorch, folder)
        if build:
            # Past its start, which takes the GPU and the disk, the build keeps two cores busy.
            while not build.done() and not Path(folder, "build.ninja").exists():
                time.sleep(0.1)
        device, rows = measure(Path(folder), flags.repeats)
        pytorch = Row("PyTorch load_inline", build.result() if build else None)
    for row in rows:
        if row.beside == "load_inline":
            row.beside_ms = pytorch.ms
    rows.insert(0, pytorch)

    print(f"{device}\n\n{table_of(rows)}")
    if flags.json:
        record = {"device": device, "rows": [asdict(row) for row in rows]}
        flags.json.write_text(json.dumps(record, indent=1) + "\n")


if __name__ == "__main__":
    main()
