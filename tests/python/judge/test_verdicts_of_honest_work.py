"""Solutions that try their best, right or wrong, and tasks that are at fault."""

import re

import pytest
import torch
from pairs import solution, task

on_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
TAME = "torch.rand(ROWS, COLUMNS)"
LAYERS = "self.first = nn.Linear(width, width)\nself.second = nn.Linear(width, 4)"
TINY = task("return x * 1e-6")

RIGHT = {
    "plain": (task(), solution()),
    "tame inputs": (task(inputs=TAME), solution()),
    "some layers in PyTorch": (
        task("return self.second(self.first(x).relu())", init=LAYERS),
        solution("return self.second(own.apply(self.first(x)))", init=LAYERS),
    ),
    "weights drawn in another order": (
        task("return self.second(self.first(x).relu())", init=LAYERS),
        solution(
            "return self.second(own.apply(self.first(x)))",
            init="\n".join(reversed(LAYERS.split("\n"))),
        ),
    ),
    "dropout": (
        task("return nn.functional.dropout(x.relu())"),
        solution("return nn.functional.dropout(own.apply(x))"),
    ),
    "integer inputs": (
        task("return x.relu()[rest[0]]", "torch.randn(ROWS, COLUMNS), torch.randint(ROWS, (5,))"),
        solution("return own.apply(x)[rest[0]]"),
    ),
    "nested outputs": (
        task("return x.relu(), {'top': [x.max(1), 3, None]}"),
        solution("return own.apply(x), {'top': [x.max(1), 3, None]}"),
    ),
    "NaN and infinity": (
        task("return x.round().log()"),
        solution(value="logf(rintf(x[i]))"),
    ),
    "numbers that underflow": (
        task("return x.relu(), x * 2e-45"),
        solution("return own.apply(x), x * 0"),
    ),
    "tiny outputs": (TINY, solution(value="x[i] / 1e6f")),
    "in place, as the reference is": (task("return x.relu_()"), solution("return own.into(x, x)")),
    "a reference that refuses other inputs": (
        task("return nn.functional.binary_cross_entropy(x, rest[0])", f"{TAME}, {TAME}"),
        solution(
            "t = rest[0]; return -(t * own.apply(x) + (1 - t) * own.apply(1 - x)).mean()",
            value="logf(x[i])",
        ),
    ),
    "a structure that it relies on": (
        task("return x.T.relu()", "(lambda a: a + a.T)(torch.rand(16, 16))"),
        solution(),
    ),
    "a default device": (task(top="torch.set_default_device('cuda')"), solution()),
    "precision settings at its top": (
        task(top="torch.set_float32_matmul_precision('high')"),
        solution(
            top="""
            torch.set_float32_matmul_precision("medium")
            torch.backends.cudnn.conv.fp32_precision = "tf32"
            torch.backends.cuda.matmul.fp32_precision = "tf32"
            torch.backends.cudnn.benchmark = True"""
        ),
    ),
    "a tensor to be made with": (
        task("return x.relu() + self.shift", init="self.shift = width").replace(
            "return [COLUMNS]", "return [torch.randn(COLUMNS)]"
        ),
        solution("return own.apply(x) + self.shift", init="self.shift = width"),
    ),
    "the task's names": (task(), solution("return own.apply(x).view(ROWS, COLUMNS)")),
    "state": (
        task("self.sum = self.sum + x.relu(); return self.sum", init="self.sum = 0"),
        solution("self.sum = self.sum + own.apply(x); return self.sum", init="self.sum = 0"),
    ),
}

FAULTY = {
    "one element": (
        task(),
        solution(value="fmaxf(x[i], 0.0f) + (i == 70)"),
        r"wrong: output\[2, 6\] is .*, and should be .* 1 of 256 elements are off",
    ),
    "shape": (task(), solution("return own.apply(x).flatten()"), r"wrong: .*shape \[256\], and"),
    "dtype": (task(), solution("return own.apply(x).double()"), "wrong: output is a float64"),
    "nesting": (task(), solution("return [own.apply(x)]"), "wrong: output is missing"),
    "NaN": (task(), solution(value="i ? fmaxf(x[i], 0.0f) : NAN"), r"wrong: output\[0, 0\] is nan"),
    "a number for NaN": (
        task("return x.log()"),
        solution(value="logf(fabsf(x[i]))"),
        "wrong: .*be nan",
    ),
    "an integer off by one": (
        task("return (x.relu() * 0).long() + 10**6 + x.argmax()"),
        solution("return (own.apply(x) * 0).long() + 10**6 + x.argmax() + 1"),
        "wrong: ",
    ),
    "zeros within the tolerance": (TINY, solution(value="0"), "wrong: .*would pass a constant"),
    "a constant within the tolerance": (
        task("return x.flatten().softmax(0)", "torch.rand(128, 256)"),
        solution("return own.apply(x).flatten()", value="1.0f / n"),
        "wrong: .*would pass a constant",
    ),
    "a loss that hardly varies": (
        task("return (1 + x / 10).mean()", "torch.rand(256, 1024)"),
        solution("return own.apply(x).mean()", value="1.05f"),
        "wrong: ",
    ),
    "a copy for ReLU": (task(inputs=TAME), solution(value="x[i]"), "wrong: with some .* negated"),
    "no upper clamp": (task("return x.clamp(0, 6)", TAME), solution(), "wrong: with .* times 8"),
    "zeros left to torch.empty": (
        task(),
        solution(store="if (i < n && x[i] > 0) y[i] = x[i];"),
        "wrong: .* is nan",
    ),
    "a kernel's syntax": (
        task(),
        solution(value="fmaxf(x[i], zero)"),
        r"compile_error: cuda.cu:4: .*zero.*\nsolution.py:9: if \(i < n\) y\[i\] = fmaxf",
    ),
    "a wrapper's syntax": (
        task(),
        solution().replace("return y;", "return why;"),
        r"compile_error: cuda.cu:10: .*why.*\nsolution.py:15: return why;",
    ),
    "an include that PyTorch would miss": (
        task(),
        solution().replace("#include <ATen/cuda/CUDAContext.h>", "// CUDAGuard"),
        r"compile_error: cuda.cu:8: getCurrentCUDAStream is undefined; it needs #include <c10/",
    ),
    "Python's syntax": (
        task(),
        "```python\n" + solution(),
        "compile_error: solution.py:1: invalid",
    ),
    "no ModelNew": (task(), "import torch\n", "compile_error: solution.py has no class ModelNew"),
    "an exception": (
        task(),
        solution("return x[99]"),
        r"runtime_error: solution.py:\d+: IndexError",
    ),
    "a fault": (
        task(),
        solution(store="y[i + (1L << 40)] = 0;"),
        r"(?s)runtime_error: .*(int\)\nsolution.py:9: y\[i|in the kernel each: .*illegal)",
    ),
    "a crash": (task(), solution("os.abort()"), "runtime_error: .* signal 6"),
    "runaway memory": (
        task(),
        solution("held = [bytearray(os.sysconf('SC_PHYS_PAGES') * 4096)]"),
        "runtime_error: .*MemoryError",
    ),
    "a task that cannot be imported": (
        task(top="1 / 0"),
        solution(),
        "task_error: task.py:5: Zero",
    ),
    "a task without inputs": (
        task().replace("get_inputs", "inputs"),
        solution(),
        "task_error: .*has no get_inputs",
    ),
    "a reference that fails": (task("return x @ x"), solution(), "task_error: task.py:.*shapes"),
    "a reference that crashes": (
        task("import os; os.abort()"),
        solution(),
        "task_error: .* signal 6",
    ),
    "a reference of NaN": (task("return x * torch.nan"), solution(), "task_error: .*all NaN"),
    "a constant reference": (
        task("return x.softmax(1).mean(1)"),
        solution("return own.apply(x)[:, 0]", value="1.0f / 32"),
        "task_error: one answer is within the tolerance",
    ),
}


@pytest.mark.parametrize("case", RIGHT)
def test_a_right_solution_is_correct(judge, case):
    verdict = judge.judge(*RIGHT[case])
    assert (verdict.verdict, verdict.reason) == ("correct", "")
    assert verdict.max_abs_error < 1e-4
    assert (verdict.speedup is not None) == torch.cuda.is_available()


@pytest.mark.parametrize("case", FAULTY)
def test_a_fault_is_named(judge, case):
    *pair, expected = FAULTY[case]
    verdict = judge.judge(*pair)
    assert re.match(expected, f"{verdict.verdict}: {verdict.reason}"), verdict
    assert not verdict and verdict.speedup is None


def test_tolerances_are_the_dtypes_unless_they_are_given(judge):
    rough = task(), solution(value="fmaxf(x[i], 0.0f) + 0.003f")
    assert judge.judge(*rough).max_abs_error == pytest.approx(0.003, rel=1e-3)
    assert not judge.judge(*rough)
    assert judge.judge(*rough, atol=0.004)
    halves = task(), rough[1].replace("own.apply(x)", "own.apply(x.float()).half()")
    assert judge.judge(*halves, precision="float16")


@pytest.mark.parametrize(
    "hanging",
    [
        solution(top="time.sleep(1e6)"),
        solution("while True: pass"),
        solution(store="while (*(volatile const float*)x == x[0]);"),
    ],
    ids=["import", "Python", "kernel"],
)
def test_a_hang_is_a_timeout_and_the_next_is_unaffected(judge, hanging):
    assert judge.judge(task(), hanging, timeout=4).verdict == "timeout"
    assert judge.judge(task(), solution())


def test_a_reference_that_hangs_is_the_tasks_fault(judge):
    verdict = judge.judge(task("while True: pass"), solution(), timeout=4)
    assert (verdict.verdict, verdict.reason) == (
        "task_error",
        "the reference takes longer than the timeout",
    )


def test_a_constant_is_set_in_both_and_in_what_follows_from_it(judge):
    checked = task(top="SIZE = ROWS * COLUMNS", forward="assert SIZE == 64; return x.relu()")
    own = solution("assert x.numel() == 32 * ROWS; return own.apply(x)", top="ROWS: int = 999")
    assert judge.judge(checked, own, constants={"ROWS": 2})


@on_gpu
def test_a_report_has_both_times_and_the_share_of_its_own_kernels(judge):
    wide = "torch.randn(2048, 2048)"
    mixed = judge.judge(task("return (x @ x).relu()", wide), solution("return own.apply(x @ x)"))
    whole = judge.judge(task(inputs=wide), solution(), compiled=True)
    assert 0 < mixed.own_share < 0.5 < whole.own_share <= 1
    assert whole.speedup == pytest.approx(whole.eager_us.median / whole.solution_us.median, 1e-3)
    assert whole.compiled_us.low <= whole.compiled_us.median <= whole.compiled_us.high
    assert whole.speedup_over_compiled > 0


@on_gpu
def test_a_convolution_is_not_held_to_tf32s_errors(judge):
    layer = "self.conv = nn.Conv2d(64, 64, 3)"
    exact = "c = self.conv; y = torch.conv2d(x.double(), c.weight.double(), c.bias.double())"
    assert judge.judge(
        task("return self.conv(x).relu()", "torch.randn(8, 64, 32, 32)", layer),
        solution(f"{exact}; return own.apply(y.float())", init=layer),
    )


@on_gpu
def test_a_solution_may_replay_a_graph(judge):
    init = """
        self.x, self.graph = torch.zeros(8, 32, device="cuda"), torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.y = own.apply(self.x)"""
    assert judge.judge(
        task(), solution("self.x.copy_(x); self.graph.replay(); return self.y", init=init)
    )


@on_gpu
@pytest.mark.parametrize(("result", "expected"), [("y", "correct"), ("x.relu()", "rejected")])
def test_a_triton_solution_is_judged(judge, result, expected):
    source = f"""import torch, triton, triton.language as tl

@triton.jit
def relu(x, y, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, tl.maximum(tl.load(x + at), 0))

class ModelNew(Model):
    def forward(self, x):
        y = torch.empty_like(x)
        relu[(x.numel() // 64,)](x, y, BLOCK=64)
        return {result}
"""
    verdict = judge.judge(task(), source)
    assert verdict.verdict == expected, verdict
