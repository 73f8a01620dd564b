"""Tasks and solutions for the judge, put together from their differences."""

import textwrap

RELU = "fmaxf(x[i], 0.0f)"


def _body(text):
    return textwrap.indent(textwrap.dedent(text).strip(), " " * 8)


def task(forward="return torch.relu(x)", inputs="torch.randn(ROWS, COLUMNS)", init="", top=""):
    return f"""import torch
from torch import nn

ROWS, COLUMNS = 8, 32
{textwrap.dedent(top)}

class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
{_body(init)}

    def forward(self, x, *rest):
{_body(forward)}


def get_inputs():
    return [{inputs}]


def get_init_inputs():
    return [COLUMNS]
"""


def solution(forward="return own.apply(x)", value=RELU, init="", top="", store=None):
    """`own.apply` gives `value` of each element, and `own.into` writes that to a given tensor."""
    return f'''import os, sys, threading, time
import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

CUDA = """#include <ATen/cuda/CUDAContext.h>
__global__ void each(const float* x, float* y, int n) {{
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    {store or f"if (i < n) y[i] = {value};"}
}}

torch::Tensor into(torch::Tensor x, torch::Tensor y) {{
    each<<<(x.numel() + 127) / 128, 128, 0, at::cuda::getCurrentCUDAStream()>>>(
        x.data_ptr<float>(), y.data_ptr<float>(), x.numel());
    return y;
}}

torch::Tensor apply(torch::Tensor x) {{ return into(x, torch::empty_like(x)); }}
"""
CPP = "torch::Tensor apply(torch::Tensor); torch::Tensor into(torch::Tensor, torch::Tensor);"
own = load_inline("own", CPP, CUDA, functions=["apply", "into"])
{textwrap.dedent(top)}

class ModelNew(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.calls = 0
{_body(init)}

    def forward(self, x, *rest):
        self.calls += 1
{_body(forward)}
'''
