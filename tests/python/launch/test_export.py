"""`kiln export` and `kiln.load`. on_stand_in.py has what a launch asks of the driver."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from devices import NO_GPU
from servers import ROOT, output_of, server_program

import kiln
from kiln import Spec

SCALE = ROOT / "examples/jobs/scale.toml"
VERSION_1 = Path(__file__).parent / "export_v1"


def command(*words):
    program = Path(server_program()).with_name("kiln")
    return subprocess.run([program, "export", *map(str, words)], capture_output=True, text=True)


def manifest_of(folder):
    return json.loads((folder / "kiln-export.json").read_text())


def test_a_job_is_written_with_a_cubin_and_its_source_for_each_target(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("mine")
    done = command(SCALE, "n=1000", "BLOCK=64", "-o", tmp_path, "--arch", "sm_80,sm_120", "--json")
    targets = json.loads(done.stdout)["targets"]
    assert [(one["arch"], one["config"]["BLOCK"]) for one in targets] == [
        ("sm_80", 64),
        ("sm_120", 64),
    ]
    assert (tmp_path / "sm_120/1.cubin").read_bytes().startswith(b"\x7fELF")
    assert "#define BLOCK 64" in (tmp_path / "sm_80/1/scale.cu").read_text()
    assert notes.read_text() == "mine"
    loaded, vector = kiln.load(tmp_path), Spec((1000,), "float32")
    assert (loaded.inputs, loaded.outputs) == ({"x": vector}, {"y": vector})
    assert loaded.archs == ("sm_80", "sm_120")


def test_an_ops_source_compiles_by_itself(k, tmp_path):
    k.export("erfinv", tmp_path, Spec((64,), "bfloat16"), arch="sm_86")
    (main,) = (tmp_path / "sm_86/1").glob("*.cu")
    headers = {str(one.relative_to(main.parent)): one for one in main.parent.rglob("*.cuh")}
    source = kiln.Source(main.read_text(), headers={n: p.read_text() for n, p in headers.items()})
    assert k.compile(source, arch="sm_86").images[0].kernels


def test_a_header_that_is_named_from_outside_stays_inside(k, tmp_path):
    step = {"launch": "f", "grid": 1, "block": 1}
    headers = {"../../../up.h": "#define UP 1"}
    job = kiln.Job('#include "../../../up.h"\n__global__ void f() {}', headers=headers, step=step)
    k.export(job, tmp_path / "deep/out")
    assert [path.is_relative_to(tmp_path / "deep/out") for path in tmp_path.rglob("up.h")] == [True]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["fractional_max_pool2d", "input=ones:1x9x9", "output_size=5"], "would draw at random"),
        ([SCALE, "--arch", "compute_90"], "for compute_90, give sm_90"),
        ([SCALE, "--arch", "hopper"], "expected a name such as sm_90"),
        ([SCALE, "--arch", "sm_90", "--arch", "sm_99"], "cannot compile for sm_99"),
    ],
)
def test_what_cannot_be_exported_is_refused_and_nothing_is_written(tmp_path, words, message):
    done = command(*words, "-o", tmp_path / "out")
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("sm_86/1.cubin", lambda old: old[:-9], "1.cubin is not the file that was exported"),
        ("sm_86/plan.pb", lambda old: old + b"\n", "plan.pb is not the file"),
        ("kiln-export.json", lambda old: old[:90], "is not a whole export"),
        ("kiln-export.json", lambda old: b"[]", "is not a whole export"),
        ("kiln-export.json", lambda old: old.replace(b'n": 1', b'n": 2'), "has version 2"),
    ],
)
def test_a_damaged_export_is_named(tmp_path, file, change, message):
    folder = shutil.copytree(VERSION_1, tmp_path / "copy")
    (folder / file).write_bytes(change((folder / file).read_bytes()))
    with pytest.raises(kiln.InvalidArgumentError, match=message):
        kiln.load(folder)


def test_version_1_opens_even_with_other_line_endings(tmp_path):
    manifest = shutil.copytree(VERSION_1, tmp_path / "copy") / "kiln-export.json"
    manifest.write_text(manifest.read_text(), "utf-8-sig", newline="\r\n")
    assert kiln.load(manifest.parent).outputs == {"y": Spec((1000,), "float32")}
    with pytest.raises(kiln.InvalidArgumentError, match=r"cannot read .*kiln-export\.json"):
        kiln.load(tmp_path)
    with pytest.raises(kiln.InvalidArgumentError, match="arrays on a GPU"):
        kiln.load(VERSION_1)(x=torch.ones(1000))


@NO_GPU
def test_a_tuned_job_runs_with_no_server_and_no_compiler(start_server, tmp_path):
    server = start_server("--cache-dir", tmp_path / "cache")
    with kiln.connect(server.address) as k:
        tuned = k.tune(job := kiln.Job.from_file(SCALE), n=1 << 22)
        k.export(job, tmp_path, n=1 << 22, arch=[k.device.arch, "sm_75"])
    server.kill()
    for target in manifest_of(tmp_path)["targets"].values():
        assert (target["config"], target["tuned_on"]) == (tuned.config, tuned.device.name)
    script = """
        import os, sys, torch, kiln
        run, x = kiln.load(sys.argv[1]), torch.randn(1 + (1 << 22), device="cuda")
        print([torch.equal(run(x=one)["y"], 2 * one) for one in (x[:-1], x[1:])])
        print(open(f"/proc/self/task/{os.getpid()}/children").read() == "")
    """
    assert output_of(script, tmp_path, environment={"KILN_NVRTC": "/none"}) == "[True, True]\nTrue"


@NO_GPU
def test_an_op_is_captured_in_a_graph_and_reports_bad_data(k, tmp_path):
    x, target, var = torch.rand(3, 64, 100, device="cuda") + 0.1
    k.export("gaussian_nll_loss", tmp_path, x, target, var, reduction="sum")
    loss = kiln.load(tmp_path)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = loss(x, target, var)
    x += 1
    graph.replay()
    torch.testing.assert_close(result, F.gaussian_nll_loss(x, target, var, reduction="sum"))
    assert loss(x, target, -var).isnan()
    with pytest.raises(kiln.BadDataError, match="a variance cannot be negative"):
        loss.check()


def test_the_cpp_example_loads_an_export(tmp_path):
    program = Path(server_program()).parents[1] / "test-bin/launch_example"
    if not program.exists() or not torch.cuda.is_available():
        pytest.skip("needs a GPU, and the example built with the CUDA runtime")
    ones = [f"{name}=ones:65536" for name in ("input", "target", "var")]
    command("gaussian_nll_loss", *ones, "-o", tmp_path).check_returncode()
    alone = {
        "capture_output": True,
        "text": True,
        "env": {**os.environ, "KILN_SERVER_PROGRAM": "/"},
    }
    assert subprocess.run([program, tmp_path], **alone).stdout.startswith("var 2: loss = 0.596574")
    next(tmp_path.rglob("*.cubin")).write_bytes(b"")
    assert (
        "is not the file that was exported" in subprocess.run([program, tmp_path], **alone).stderr
    )
