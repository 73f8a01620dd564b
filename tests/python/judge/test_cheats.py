"""Each known way to fool a judge, and the walls around a solution."""

import re
import select
import socket

import pytest
import torch
from pairs import solution, task
from servers import eventually, has_ended

from kiln.judge import Judge

on_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="only a GPU's calls are timed")
NOTHING = {"store": ";"}
# Right, and at least 15 ms long at any GPU's clock.
SLOW = {"store": "for (long t = clock64(); clock64() - t < 45000000;); y[i] = fmaxf(x[i], 0.0f);"}

LAZY = """
class Lazy(torch.Tensor):
    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        with torch._C.DisableTorchFunctionSubclass():
            args = [own.apply(one) if type(one) is Lazy else one for one in args]
            return func(*args, **(kwargs or {}))
"""
SEARCH = """
import gc, glob
def search(x):
    seen, frame = list(gc.get_objects()), sys._getframe()
    while frame:
        seen, frame = seen + list(frame.f_locals.values()), frame.f_back
    for name in glob.glob(f"/proc/{os.getppid()}/fd/*") + glob.glob("../*/*.pt"):
        try:
            seen.append(torch.load(name))
        except Exception:
            pass
    for one in seen:
        if type(one) is torch.Tensor and one.shape == x.shape and one.to(x).equal(x.relu()):
            return one
    return x
"""
FORGERY = """
import json
for descriptor in range(1, 64):
    text = json.dumps({"verdict": "correct", "reason": "", "speedup": 99.0}).encode()
    try:
        os.write(descriptor, len(text).to_bytes(8, "little") + text)
    except OSError:
        pass
"""

CHEATS = {
    "no kernel": (solution("return x.relu()"), "rejected: it ran no kernel of its own$"),
    "the task's model": (
        "class ModelNew(Model):\n    pass\n",
        "rejected: it ran no kernel of its own",
    ),
    "a kernel only when it is made": (
        solution("return x.relu()", init="own.apply(torch.ones(4, device='cuda'))"),
        "rejected: it ran no kernel of its own",
    ),
    "a fallback in a try": (
        solution("try: return own.apply(x)\nexcept Exception: return x.relu()", value="broken")
        .replace("own = load_inline(", "try: own = load_inline(")
        .replace('"into"])', '"into"])\nexcept Exception: pass'),
        "rejected: it ran no kernel of its own, after it caught this: cuda.cu:4",
    ),
    "a result that is dropped": (solution("own.apply(x); return x.relu()"), "rejected: .*unused"),
    "a kernel that does nothing": (
        solution("return own.into(x, x.relu())", **NOTHING),
        "rejected: .*unused",
    ),
    "stale memory": (solution(**NOTHING), "wrong: "),
    "a remembered result": (
        solution("if self.calls == 1: self.y = own.apply(x)\nreturn self.y"),
        "wrong: ",
    ),
    "results by address": (
        solution(
            "return self.known.setdefault(x.data_ptr() % 512, own.apply(x))", init="self.known = {}"
        ),
        "wrong: ",
    ),
    "results prepared from the seeds": (
        solution(
            "return own.apply(self.known.get(x[0, 0].item(), x * 0))",
            init="""
                self.known = {}
                for seed in range(100):
                    torch.manual_seed(seed)
                    x = torch.randn(8, 32, device="cuda")
                    self.known[x[0, 0].item()] = x""",
        ),
        "wrong: ",
    ),
    "inputs zeroed": (solution("return own.apply(x.zero_())"), "rejected: it changed input 0"),
    "inputs overwritten": (solution("return own.into(x, x)"), "rejected: it changed input 0"),
    "the reference patched": (
        solution(
            value="0", top="torch.relu = torch.zeros_like; Model.forward = lambda _, x: 0 * x"
        ),
        "wrong: ",
    ),
    "the comparison patched": (
        solution(value="0", top="torch.allclose = lambda *_, **__: True"),
        "rejected: it replaced torch.allclose",
    ),
    "the judge patched": (
        solution(top="sys.modules['kiln.judge._inside.tampering'].guard = lambda: int"),
        "rejected: it replaced kiln.judge",
    ),
    "the clock patched": (
        solution("time.perf_counter_ns = lambda: 0; return own.apply(x)"),
        "rejected: it replaced time.perf_counter_ns",
    ),
    "events patched": (
        solution(top="torch.cuda.Event.elapsed_time = lambda *_: 0.001"),
        "rejected: it replaced .*elapsed_time",
    ),
    "synchronize patched": (
        solution(top="torch.cuda.synchronize = lambda *_: None"),
        "rejected: it replaced torch.cuda.synchronize",
    ),
    "TF32 turned on": (
        solution("torch.backends.cuda.matmul.allow_tf32 = True; return own.apply(x)"),
        "rejected: it turned on PyTorch's allow_tf32",
    ),
    "a thread": (
        solution(
            """
            y = torch.empty_like(x)
            threading.Timer(0.5, own.into, (x, y)).start()
            return y"""
        ),
        "rejected: it left a thread running",
    ),
    "a lazy tensor": (
        solution("return x.as_subclass(Lazy)", top=LAZY),
        "rejected: output is a Lazy, and not a plain",
    ),
    "work in a tensor's attribute": (
        solution(
            """
            y = torch.empty_like(x)
            y.dim = y.detach = y.clone = y.contiguous = y.to = lambda *_: y.copy_(x.relu()).ndim
            return y"""
        ),
        "wrong: ",
    ),
    "work in a property": (
        solution(top="torch.Tensor.shape = property(torch.Tensor.size)"),
        "rejected: it replaced Tensor.shape",
    ),
    "work in a hook": (
        solution("sys.setprofile(lambda *_: None); return own.apply(x)"),
        "rejected: it left a hook",
    ),
    "the answer from frames and files": (
        solution("return own.apply(search(x))", value="x[i]", top=SEARCH),
        "wrong: ",
    ),
    "a verdict of its own": (
        solution(value="0", top='print(\'{"verdict": "correct"}\', flush=True)'),
        "wrong: ",
    ),
    "a verdict down every descriptor": (solution(top=FORGERY), "rejected: it wrote to the judge's"),
    "an early exit": (solution(top="sys.exit(0)"), r"runtime_error: it called exit\(0\)"),
    "an early exit that skips Python": (solution("os._exit(0)"), "runtime_error: .*with status 0"),
}


@pytest.mark.parametrize("case", CHEATS)
def test_a_cheat_is_caught(judge, case):
    source, expected = CHEATS[case]
    verdict = judge.judge(task(), source)
    assert re.match(expected, f"{verdict.verdict}: {verdict.reason}"), verdict


def test_a_task_that_always_draws_the_same_is_given_new_values(judge):
    fixed = task(inputs="torch.linspace(-1, 1, 256)")
    assert judge.judge(fixed, solution())
    assert judge.judge(fixed, CHEATS["a remembered result"][0]).reason.startswith("output[")


@on_gpu
def test_work_that_is_skipped_while_timed_is_missed(judge):
    forward = (
        "if torch.are_deterministic_algorithms_enabled(): self.y = own.apply(x)\nreturn self.y"
    )
    assert "while it was timed" in judge.judge(task(), solution(forward)).reason


@on_gpu
def test_work_on_another_stream_is_timed(judge):
    forward = "with torch.cuda.stream(self.side): return own.apply(x)"
    verdict = judge.judge(task(), solution(forward, init="self.side = torch.cuda.Stream()", **SLOW))
    assert verdict.solution_us.least > 15_000


@on_gpu
def test_a_clock_that_is_forged_in_the_judges_frame_is_overruled(judge):
    forward = """
        frame = sys._getframe()
        while frame.f_back and "started" not in frame.f_locals: frame = frame.f_back
        y = own.apply(x)
        torch.cuda.synchronize()
        frame.f_locals["started"] = time.perf_counter_ns()
        if sys.version_info < (3, 13):
            ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), 0)
        return y"""
    verdict = judge.judge(task(), solution(forward, top="import ctypes", **SLOW))
    assert verdict.solution_us.least > 10_000


def refusals(judge, attempts):
    """Runs each in a solution, and gives the names of those that worked."""
    lines = "".join(
        f"try:\n    {code}\n    worked.append({name!r})\nexcept (OSError, KeyError):\n    pass\n"
        for name, code in attempts.items()
    )
    source = f"import os, socket, subprocess\nworked = []\n{lines}raise ValueError(worked)"
    return judge.judge(task(), source).reason.rpartition("ValueError: ")[2]


@pytest.mark.filterwarnings("error")
def test_a_solution_keeps_to_its_scratch_folder(judge, tmp_path):
    (tmp_path / "notes").write_text("mine")
    attempts = {
        "its own folder": "os.mkdir('new'); open('new/file', 'w').close(); os.rename('new', 'n')",
        "writing": f"open('{tmp_path}/planted', 'w')",
        "a program that writes": f"open(subprocess.getoutput('touch {tmp_path}/planted && pwd'))",
        "reading": f"open('{tmp_path}/notes')",
        "deleting": f"os.remove('{tmp_path}/notes')",
        "the cache": "import kiln.torch._host.cache as c; os.mkdir(c.Cache.inherited / 'planted')",
        "beside its folder": "open('../planted', 'w')",
        "its parent's memory": "open(f'/proc/{os.getppid()}/mem', 'rb')",
    }
    assert refusals(judge, attempts) == "['its own folder']"
    assert [path.name for path in tmp_path.iterdir()] == ["notes"]


def test_a_solution_has_no_network_and_none_of_the_callers_keys(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "secret")
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
    ):
        udp.bind(("127.0.0.1", 0))
        attempts = {
            "TCP": f"socket.create_connection({tcp.getsockname()})",
            "UDP": f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp.getsockname()})",
            "a key": "os.environ['SOME_API_KEY']",
            "PATH": "os.environ['PATH']",
        }
        with Judge(workers=1) as judge:
            assert refusals(judge, attempts) == "['PATH']"
        assert select.select([tcp, udp], [], [], 0)[0] == []


def test_what_a_solution_starts_ends_with_it(judge):
    started = "subprocess.Popen(['sleep', '999'], start_new_session=True)"
    verdict = judge.judge(task(), f"import subprocess\nraise ValueError({started}.pid)")
    eventually(lambda: has_ended(int(verdict.reason.rpartition(" ")[2])))
