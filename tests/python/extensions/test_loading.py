"""load_inline's arguments, its errors, its cache, and scripts that are run unedited."""

import ctypes
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

import kiln
from kiln.torch._host import cache
from kiln.torch._host.building import LIBRARY, Builder
from kiln.torch._host.toolchain import Toolchain, find_toolchain
from kiln.torch._host.units import cuda_unit
from kiln.torch.cpp_extension import load, load_inline

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
CPP = "torch::Tensor shift(torch::Tensor x);"
CUDA = """
__global__ void add(float* x) {
  x[threadIdx.x] += 1;
}

torch::Tensor shift(torch::Tensor x) {
  static int calls = 0;
  x = x + 100 * calls++;
  add<<<1, x.numel()>>>(x.data_ptr<float>());
  return x;
}
"""
SCRIPT = f"""
import sys, torch
from torch.utils.cpp_extension import load_inline
module = load_inline("script", {CPP!r}, {CUDA!r}, functions=["shift"])
device = torch.device("cuda" if torch.cuda.is_available() else "none")
layer = torch.nn.Linear(2, 2).cuda().to(device)
layer(torch.ones(2, device="cuda:0")).sum().backward()
torch.optim.Adam(layer.parameters()).step()
x = torch.tensor([1.0, 2.0]).cuda()
torch.cuda.synchronize()
assert x.device.type == "cuda" and torch.zeros(2, device=x.device).to(x.device).add(x).equal(x)
print(__name__, sys.argv[1:], x.is_cuda, module.shift(x).tolist())
"""
slow = pytest.mark.skipif(
    not os.environ.get("KILN_TEST_ALL"), reason="precompiles another header; needs --all"
)


def shifted(cuda=CUDA, name="shifter", **keywords):
    module = load_inline(name, CPP, cuda, functions=["shift"], **keywords)
    return module.shift(torch.zeros(1, device=DEVICE)).item()


@pytest.fixture
def commands(monkeypatch):
    """The host compiler's."""
    ran, run = [], Toolchain.run
    monkeypatch.setattr(Toolchain, "run", lambda *a, **k: ran.append(a[1:]) or run(*a, **k))
    return ran


def test_an_edited_kernel_runs_no_host_compiler_and_shares_no_state(commands):
    assert shifted(name="edited") == 1
    commands.clear()
    assert shifted(CUDA.replace("+= 1;", "+= 2;  // twice\n\n  __syncthreads();"), "edited") == 2
    assert shifted(name="renamed") == 1
    assert commands == []
    assert shifted(name="edited") == 101


def test_flags_and_folders_mean_what_they_do_to_pytorch(tmp_path):
    def build():
        return load_inline(
            "flags",
            ['#include "side.h"', "int sides() { return SIDE * FACTOR; }", CPP],
            ["#include <side.h>", CUDA.replace("+= 1", "+= SIDE * STEP")],
            functions={"sides": 'Says "how many"', "shift": ""},
            extra_cflags=["-O3 -DFACTOR=2"],
            extra_cuda_cflags=["-O3", "--use_fast_math", "-D", "STEP=5", "-Xcompiler", "-Wall"],
            extra_include_paths=[tmp_path],
        )

    for side in (3, 4):
        (tmp_path / "side.h").write_text(f"#define SIDE {side}")
        module = build()
        assert module.sides() == 2 * side
        assert module.shift(torch.zeros(1, device=DEVICE)).item() == 5 * side
    assert module.sides.__doc__ == 'Says "how many"'


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ("", 5),
        ("#define STEP 2", 2),
        ("#undef STEP\n#define STEP 2", 2),
        ("#ifndef STEP\n#define STEP 2\n#endif", 5),
    ],
)
def test_the_sources_own_define_has_the_last_word_as_with_nvcc(start, expected):
    cuda = start + CUDA.replace("+= 1", "+= STEP").replace("x + 100", "x + 10 * STEP + 100")
    assert shifted(cuda, extra_cuda_cflags=["-DSTEP=5"]) == 11 * expected
    with pytest.raises(kiln.CompileError) as caught:
        shifted(cuda.replace("+= STEP", "+= STEP * none"), extra_cuda_cflags=["-D", "STEP=5"])
    first = next(one for one in caught.value.diagnostics if one.severity == "error")
    assert (first.file, first.line) == ("cuda.cu", 3 + start.count("\n"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_files_load_as_editors_save_them(tmp_path, encoding):
    binding = (
        f'// 接口\n{CPP}\nPYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {{ m.def("shift", shift); }}'
    )
    for name, text in {"bind.cpp": binding, "add.cu": f"// 核\n{CUDA}"}.items():
        (tmp_path / name).write_text(text, encoding, newline="\r\n")
    module = load(encoding.replace("-", "_"), [tmp_path / "bind.cpp", str(tmp_path / "add.cu")])
    assert module.shift(torch.zeros(1, device=DEVICE)).item() == 1


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [("+= 1", "+= misspelt", 3), ("return x", "return misspelt", 10), ("<<<1,", "<<<misspelt,", 9)],
)
def test_an_error_is_at_the_users_line(old, new, line):
    with pytest.raises(RuntimeError, match="misspelt") as caught:
        shifted(CUDA.replace(old, new))
    first = next(one for one in caught.value.diagnostics if one.severity == "error")
    assert (first.file, first.line) == ("cuda.cu", line)


@pytest.mark.filterwarnings("error")
def test_the_compilers_warnings_need_verbose(capsys):
    assert shifted(CUDA.replace("+= 1;", "+= 1; int idle;"), "quiet") == 1
    assert "idle" not in capsys.readouterr().err
    shifted(CUDA.replace("+= 1;", "+= 1; int idle;"), "loud", verbose=True)
    assert '"idle" was declared but never referenced' in capsys.readouterr().err


@pytest.mark.parametrize(
    "cuda",
    [
        None,
        CUDA.replace("torch::Tensor x)", "torch::Tensor x, int unused = 0)"),
        CUDA.replace("torch::Tensor shift", "static torch::Tensor shift"),
    ],
    ids=["nowhere", "with another signature", "static"],
)
def test_a_function_that_is_only_declared_is_named(cuda):
    with pytest.raises(ImportError, match="shift"):
        load_inline("declared", CPP, cuda, functions="shift")


def test_an_unused_declaration_may_clash_with_the_cuda_source():
    module = load_inline("clash", [CPP, "int add(float* x);"], CUDA, functions="shift")
    assert module.shift(torch.zeros(1, device=DEVICE)).item() == 1


@pytest.mark.skipif(DEVICE != "cuda", reason="needs a GPU")
def test_cublas_is_pytorchs_own():
    source = """#include <cublas_v2.h>
        #include <ATen/cuda/CUDAContext.h>
        float dot(at::Tensor x) {
          float sum = 0, *data = x.data_ptr<float>();
          auto handle = at::cuda::getCurrentCUDABlasHandle();
          TORCH_CUDABLAS_CHECK(cublasSdot(handle, x.numel(), data, 1, data, 1, &sum));
          return sum;
        }"""
    module = load_inline(
        "blas", "float dot(at::Tensor);", source, functions="dot", extra_ldflags=["-lcublas"]
    )
    assert module.dot(torch.arange(4.0, device=DEVICE)) == 14


@pytest.mark.skipif(DEVICE != "cuda", reason="needs a GPU")
def test_launches_follow_the_stream_into_a_graph_and_need_no_server_again():
    cuda = CUDA.replace("x.numel()>>>", "x.numel(), 0, at::cuda::getCurrentCUDAStream()>>>")
    module = load_inline("captured", CPP, cuda, functions="shift")
    x, graph = torch.zeros(2, device=DEVICE), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = module.shift(x)
    x += 5
    graph.replay()
    assert y.tolist() == [6, 6]
    again = f"""
import torch, kiln.torch._connections as connections
from kiln.torch.cpp_extension import load_inline
connections.connect = None
module = load_inline("captured", {CPP!r}, {cuda!r}, functions="shift")
assert module.shift(torch.zeros(1, device="cuda")).item() == 1"""
    subprocess.run([sys.executable, "-c", again], check=True)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"name": "two words"}, "name is 'two words'"),
        ({"sycl_sources": "x"}, "does not support sycl_sources"),
        ({"extra_cflags": ['-DX="']}, "extra_cflags"),
    ],
)
def test_bad_arguments_are_named(keywords, cause):
    with pytest.raises(kiln.InvalidArgumentError, match=cause):
        shifted(**keywords)


def test_a_module_of_kernels_says_which_import_runs_its_functions(k):
    module = k.load_inline("kernels", cpp_sources=CPP, cuda_sources=CUDA, functions=["shift"])
    with pytest.raises(kiln.UnknownKernelError, match=r"from kiln\.torch\.cpp_extension import"):
        _ = module.shift


def test_a_damaged_library_is_linked_again():
    library = Path(load_inline("whole", CPP, CUDA, functions=["shift"]).__file__)
    library.write_bytes(library.read_bytes()[:-100])
    assert shifted(name="damaged") == 1


def test_a_script_runs_unedited_against_another_server(server, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run(
        [sys.executable, "-m", "kiln.torch", tmp_path / "script.py", "--help", "x"],
        env=os.environ | {"KILN_SERVER": server.address, "CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    assert done.stdout == "__main__ ['--help', 'x'] True [2.0, 3.0]\n", done.stderr
    assert done.stderr.count("CPU tensors stand in") == 1


@slow
def test_gcc_builds_it_too(monkeypatch):
    monkeypatch.setenv("CXX", "g++")
    assert shifted(name="by_gcc") == 1


@slow
def test_openmp_runs_its_threads():
    source = """int team() { int n = 0;
        #pragma omp parallel num_threads(3) reduction(+:n)
        ++n; return n; }"""
    assert load_inline("team", source, functions="team", extra_cflags=["-fopenmp"]).team() == 3


@slow
@pytest.mark.skipif(not torch.version.cuda, reason="this PyTorch has no CUDA libraries")
def test_the_library_for_a_local_gpu_links_and_opens(k):
    source = kiln.Source.from_file(Path(__file__).with_name("wrappers.cu"))
    unit = cuda_unit(k._session, source, 0, "linked", stand_in=False)
    entry = Builder(find_toolchain(True), cache.Cache(), print).library([(unit, [])], [])
    assert ctypes.CDLL(entry / LIBRARY).kiln_start


@slow
def test_autograd_functions_and_optimised_loops_build():
    source = """
        struct Triple : torch::autograd::Function<Triple> {
          static at::Tensor forward(torch::autograd::AutogradContext*, at::Tensor x) {
            return 3 * x;
          }
          static std::vector<at::Tensor> backward(torch::autograd::AutogradContext*,
                                                  std::vector<at::Tensor> g) { return {3 * g[0]}; }
        };
        at::Tensor ninefold(at::Tensor x) { for (int i : {0, 1}) x = Triple::apply(x); return x; }
        bool optimised() { return __OPTIMIZE__; }
    """
    module = load_inline("whole", source, functions=["ninefold", "optimised"], extra_cflags=["-O3"])
    x = torch.ones((), requires_grad=True)
    module.ninefold(x).backward()
    assert x.grad == 9 and module.optimised()


@pytest.fixture
def empty(monkeypatch, tmp_path):
    monkeypatch.setenv("KILN_CACHE_DIR", str(tmp_path))
    return cache.Cache()


def test_an_entry_is_made_once_however_many_want_it(empty):
    made = []

    def make(folder):
        made.append(folder)
        time.sleep(0.05)
        (folder / "file").write_text("whole")

    with ThreadPoolExecutor(8) as pool:
        found = set(pool.map(lambda _: cache.Cache().get("key", make), range(8)))
    assert len(made) == 1
    assert [(one / "file").read_text() for one in found] == ["whole"]


def test_a_process_that_is_killed_leaves_no_lock_and_no_half_entry(empty):
    script = (
        f"import os, runpy; Cache = runpy.run_path({cache.__file__!r})['Cache']\n"
        "Cache().get('key', lambda folder: ((folder / 'half').touch(), os.kill(os.getpid(), 9)))"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    assert empty.find("key") is None
    assert not (empty.get("key", lambda folder: (folder / "whole").touch()) / "half").exists()


def test_the_least_recently_used_go_when_it_is_full(empty, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 2500)
    for age, key in enumerate(["new", "middle", "old", "used"], 1):
        entry = empty.get(key, lambda folder: (folder / "file").write_bytes(bytes(1000)))
        os.utime(entry, (0, time.time() - age * 3600))
    empty.find("used")
    empty.trim()
    assert {path.name for path in empty.folder.iterdir()} == {"new", "used", "locks"}


def test_a_folder_that_others_can_write_to_is_refused(empty):
    empty.folder.chmod(0o777)
    with pytest.raises(kiln.FailedPreconditionError, match="another account can write"):
        cache.Cache()
