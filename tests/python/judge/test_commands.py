"""The command line, batches, a remote device, and KernelBench's interface."""

import itertools
import json
import os
import subprocess
import sys

import pytest
import torch
from pairs import solution, task
from ray_cluster import descendants
from servers import eventually, has_ended

import kiln
from kiln.judge import Judge, eval_kernel_against_ref
from kiln.judge.__main__ import main

MIXED = [
    (solution(), "correct"),
    (solution(value="x[i]"), "wrong"),
    ("import os\nos.abort()", "runtime_error"),
    (solution(value="?"), "compile_error"),
    (solution("return x.relu()"), "rejected"),
    (solution(store="y[i - (1L << 40)] = 0;"), "runtime_error"),
    ("import os\nos._exit(0)", "runtime_error"),
    (solution("import ctypes; ctypes.string_at(0)"), "runtime_error"),
]
HANGS = [
    (solution("while True: pass"), "timeout"),
    (solution(store="for (;;) y[0] = i;"), "timeout"),
]
# Its key must go on being that of the same pair.
FIRST_FORMAT = (
    '{"format": 1, "task": "a.py", "solution": "b.py", "verdict": "correct", "reason": "", '
    '"device": "cuda:0 (a card)", "max_abs_error": 0.0, "speedup": 2.0, "speedup_over_compiled": '
    'null, "own_share": 0.5, "solution_us": {"median": 1, "low": 1, "high": 1, "least": 1, '
    '"most": 1, "mean": 1, "deviation": 0, "calls": 2}, "eager_us": null, "compiled_us": null, '
    '"key": "3a7534c81dabca674700f8229ba414fe"}\n'
)


@pytest.fixture
def run(judge, tmp_path, monkeypatch, capsys):
    """The command, in a folder that has task.py and solution.py."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "task.py").write_text(task())
    (tmp_path / "solution.py").write_text(solution())

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["kiln.judge", *arguments])
        try:
            status = main()
        except SystemExit as ended:
            status = ended.code
        return status, *capsys.readouterr()

    return command


def write_pairs(folder, sources):
    lines = []
    for number, source in enumerate(sources):
        (folder / f"{number}.py").write_text(source)
        lines.append(json.dumps({"task": "task.py", "solution": f"{number}.py", "id": number}))
    (folder / "pairs.jsonl").write_text("\r\n".join([*lines, "", ""]), "utf-8-sig")


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_one_pair_gives_one_object_and_its_status(run, tmp_path):
    noisy = solution(top="from task import ROWS as R; assert R == 4; print('noise')")
    (tmp_path / "solution.py").write_text(noisy)
    status, out, _ = run("task.py", "--set", "ROWS=4", "solution.py", "--json")
    printed = json.loads(out)
    assert (status, printed["verdict"], printed["reason"]) == (0, "correct", "")
    assert printed["max_abs_error"] == 0 and printed["device"].startswith(("cpu", "cuda:0"))
    assert (printed["speedup"] is None) == (not torch.cuda.is_available())
    status, out, _ = run("task.py", "task.py")
    assert (status, out.splitlines()[0]) == (1, "compile_error: task.py has no class ModelNew")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_files_are_judged_as_editors_save_them(judge, tmp_path, encoding):
    for name, text in {
        "task.py": task(),
        "own.py": solution(value="fmaxf(x[i], 0); // 核"),
    }.items():
        (tmp_path / name).write_text(f"# 任务\n{text}", encoding, newline="\r\n")
    assert judge.judge(tmp_path / "task.py", str(tmp_path / "own.py"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("task.py", "give a task and a solution"),
        ("task.py absent.py", "cannot read absent.py"),
        ("task.py solution.py --set ROWZ=2", "ROWZ is to be set, and no task"),
        ("task.py solution.py --set ROWS", "is not NAME=VALUE"),
        ("task.py solution.py --timeout 0", "timeout is 0"),
        ("--batch pairs.jsonl", "--batch takes -o"),
        ("--batch task.py -o out", "task.py:1 is not JSON"),
        ("--batch lacking.jsonl -o out", 'lacking.jsonl:1: expected a path or source text as "sol'),
        ("--batch pairs.jsonl -o pairs.jsonl", "pairs.jsonl:1 is not a verdict"),
        ("--batch pairs.jsonl -o absent/out", "cannot write absent/out"),
    ],
)
def test_a_wrong_command_or_file_is_named_and_nothing_is_lost(run, tmp_path, arguments, cause):
    write_pairs(tmp_path, [solution()])
    (tmp_path / "lacking.jsonl").write_text('{"task": "task.py"}')
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, out, said = run(*arguments.split())
    assert (status, out) == (2, "") and cause in said
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_batch_that_is_killed_resumes_and_loses_no_verdict(run, tmp_path):
    count = 1000 if os.environ.get("KILN_TEST_ALL") else 18
    cases = [*itertools.islice(itertools.cycle([*MIXED, *HANGS, *MIXED * 5]), count)]
    write_pairs(tmp_path, [f"{source}\n# {number}" for number, (source, _) in enumerate(cases)])
    arguments = ["--batch", "pairs.jsonl", "-o", "out.jsonl", "--timeout", "8"]
    out = tmp_path / "out.jsonl"
    with subprocess.Popen([sys.executable, "-m", "kiln.judge", *arguments]) as first:
        eventually(lambda: out.exists() and out.read_text().count("\n") >= 3, 120)
        started = descendants(first.pid)
        assert "another batch" in run(*arguments)[2]
        first.kill()
    eventually(lambda: all(map(has_ended, started)))
    kept = out.read_text().replace('"reason": "', '"reason": "kept ')
    out.write_text(kept + '{"format": 1, "task": "to')

    status, table, progress = run(*arguments)
    found = records(out)
    assert [(one["id"], one["verdict"]) for one in found] == [*enumerate(one for _, one in cases)]
    assert sum(one["reason"].startswith("kept") for one in found) == kept.count("\n")
    correct = sum(verdict == "correct" for _, verdict in cases)
    assert status == 0 and f"{count}/{count}, {correct} correct" in progress
    assert ["fast_0", str(correct), f"{correct / count:.1%}"] in map(str.split, table.splitlines())
    page = (tmp_path / "out.html").read_text()
    assert page.count('<tr class="wrong">') == sum(one == "wrong" for _, one in cases)
    assert "(i &lt; n)" in page


def test_an_edited_solution_is_judged_again_and_other_verdicts_stay(run, tmp_path):
    (tmp_path / "a.py").write_text("# a task\n")
    (tmp_path / "b.py").write_text("# a solution\n")
    (tmp_path / "out").write_text(FIRST_FORMAT)
    (tmp_path / "old.jsonl").write_text('{"task": "a.py", "solution": "b.py"}')
    assert "fast_1.5 1 100.0% fast_2 0" in " ".join(
        run("--batch", "old.jsonl", "-o", "out")[1].split()
    )
    for source, expected in MIXED[1::-1]:
        write_pairs(tmp_path, [source])
        run("--batch", "pairs.jsonl", "-o", "out")
        new, old = records(tmp_path / "out")
        assert (new["verdict"], old) == (expected, json.loads(FIRST_FORMAT))


def test_a_remote_device_runs_the_kernels(judge, server, monkeypatch):
    monkeypatch.setenv("KILN_SERVER", server.address)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    before = server.log().count("opened workspace")
    with Judge(workers=2) as remote, kiln.connect() as k:
        verdicts = remote.judge_all([(task(), source) for source, _ in MIXED[:6]])
        assert verdicts[0].device == f"{k.device.id} ({k.device.name})"
    assert [one.verdict for one in verdicts] == [expected for _, expected in MIXED[:6]]
    assert server.log().count("opened workspace") > before + 2


def test_kernelbenchs_function_has_its_fields(judge):
    right, wrong, broken = (
        eval_kernel_against_ref(
            task(), source, num_correct_trials=2, measure_performance=True, precision=torch.float32
        )
        for source in (solution(), solution(value="x[i]"), solution(value="?"))
    )
    assert [(one.compiled, one.correctness) for one in (right, wrong, broken)] == [
        (True, True),
        (True, False),
        (False, False),
    ]
    assert right.metadata["correctness_trials"] == "(2 / 2)"
    assert "should be 0" in wrong.metadata["correctness_issue"]
    assert "cuda.cu:4" in broken.model_dump()["metadata"]["compilation_error"]
    assert wrong.runtime == -1
    if torch.cuda.is_available():
        assert right.runtime_stats["min"] <= right.runtime <= right.runtime_stats["max"]
        assert right.ref_runtime_stats["num_trials"] >= 5
