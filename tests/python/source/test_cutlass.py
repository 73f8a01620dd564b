"""Kernels that are written with CuTe and CUTLASS."""

import numpy as np
import pytest
from servers import ROOT

import kiln


def test_the_examples_product_is_right(k):
    job = kiln.Job.from_file(ROOT / "examples/jobs/cute_matmul.toml")
    random = np.random.default_rng(0)
    a, b = (random.standard_normal((rows, 64)).astype(np.float16) for rows in (128, 64))
    c = k.run(job, a=a, b=b, m=128, n=64, k=64)["c"]
    np.testing.assert_allclose(c, a.astype(float) @ b.astype(float).T, atol=1e-4)


def test_cutlasss_numbers_are_checked_and_converted(k):
    module = k.load_inline("""
        #include <cutlass/gemm/device/gemm.h>
        #include <cutlass/numeric_conversion.h>
        __global__ void narrow(const float* x, cutlass::half_t* y, cutlass::half_t shift) {
          using Cut = cutlass::NumericConverter<cutlass::half_t, float,
                                                cutlass::FloatRoundStyle::round_toward_zero>;
          y[threadIdx.x] = Cut()(x[threadIdx.x]) + shift;
        }""")
    x, y = np.float32([1.0009, -3]), np.zeros(2, np.float16)
    module.narrow[1, 2](x, y, 0.5)
    assert y.tolist() == [1.5, -2.5]
    with pytest.raises(kiln.InvalidArgumentError, match="float16"):
        module.narrow[1, 2](x, x.copy(), 0.5)
