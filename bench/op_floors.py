"""Times the ops beside the floor that memory bandwidth sets, on one GPU in one run.

The floor is the bytes that must move over the rate of a 1 GiB device-to-device copy, which PyTorch
measures first. Every time is a median between device events, with L2 flushed before each run.
"""

import argparse
import itertools
import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from triton.testing import do_bench


def loss_case(shape: str, dtype: str) -> list[str]:
    tensor = f"{shape}:{dtype}"
    inputs = [f"input=randn:{tensor}", f"target=randn:{tensor}", f"var=rand:{tensor}:0.1..1.1"]
    return ["gaussian_nll_loss", *inputs]


def erfinv_case(shape: str, dtype: str) -> list[str]:
    return ["erfinv", f"input=rand:{shape}:{dtype}:-0.99..0.99"]


CASES = {
    "gaussian_nll_loss 8192x8192 f32": loss_case("8192x8192", "f32"),
    "gaussian_nll_loss 8192x8192 bf16": loss_case("8192x8192", "bf16"),
    "gaussian_nll_loss 128x512 f32": loss_case("128x512", "f32"),
    "erfinv 2^27 f32": erfinv_case(str(2**27), "f32"),
    "erfinv 2^27 bf16": erfinv_case(str(2**27), "bf16"),
    "erfinv 16x204800 f32": erfinv_case("16x204800", "f32"),
    "erfinv 10x20x30x40x5x6 f64": erfinv_case("10x20x30x40x5x6", "f64"),
}


def copy_bytes_per_us() -> float:
    source = torch.randn(1 << 28, device="cuda")
    target = torch.empty_like(source)
    milliseconds = do_bench(lambda: target.copy_(source), rep=100, return_mode="median")
    return float(2 * source.nbytes / (1e3 * milliseconds))


@contextmanager
def serving(kiln: str) -> Iterator[str]:
    command = [kiln, "serve", "--listen", "127.0.0.1:0", "--log-level", "warn"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kiln", default="build/bin/kiln", help="the kiln program")
    parser.add_argument("--sweep", action="store_true", help="also time every configuration")
    options = parser.parse_args()

    rate = copy_bytes_per_us()
    print(f"{torch.cuda.get_device_name()}: copies at {rate / 1e6:.2f} TB/s")
    with serving(options.kiln) as address:

        def ask(*words: str) -> Any:
            command = [options.kiln, *words, "--server", address, "--json"]
            return json.loads(subprocess.check_output(command))

        for name, call in CASES.items():
            result = ask("bench", *call, "--require-gpu")
            median, floor = result["median_us"], result["bytes_moved"] / rate
            print(f"{name:34} {median:7.1f} us  floor {floor:6.1f} us  {median / floor:.3f}")
            if options.sweep:
                tunables = ask("ops", call[0])["tunables"]
                axes = [[f"{t['name']}={value}" for value in t["values"]] for t in tunables]
                trials = sorted(
                    (ask("bench", *call, *config, "--samples", "20")["median_us"], config)
                    for config in itertools.product(*axes)
                )
                for time, config in trials[:10]:
                    print(f"    {time:7.1f} us  {' '.join(config)}")


if __name__ == "__main__":
    main()
