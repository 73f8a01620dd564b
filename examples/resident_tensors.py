"""Uploads data once, chains ops on it, and brings back only what is wanted.

Without KILN_SERVER this starts a server of its own, on the emulator if there is no GPU.
"""

import math

import numpy as np

import kiln


def main() -> None:
    x = np.random.default_rng(0).uniform(-0.99, 0.99, (256, 512)).astype(np.float32)
    with kiln.connect() as k:
        print(f"running on {k.device.name}")

        # The inverse error function turns uniform samples into normal ones, of variance 1/2.
        samples = k.ops.erfinv(k.upload(x))
        for variance in (0.1, 0.5, 2.0):
            loss = k.ops.gaussian_nll_loss(0.0, samples, variance, full=True)
            print(f"variance {variance}: negative log-likelihood {loss.item():.4f}")

        difference = np.abs(np.vectorize(math.erf)(samples.numpy()) - x).max()
        print(f"largest difference between erf(erfinv(x)) and x: {difference:.1e}")


if __name__ == "__main__":
    main()
