"""Batches on a local Ray cluster: every candidate gets its own verdict, whatever dies meanwhile."""

import csv
import io
import json
import os
import runpy
import signal
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from pairs import solution, task
from ray_cluster import descendants, local_ray, socket_addresses
from servers import ROOT, children_of, eventually, has_ended, output_of

import kiln

pytestmark = pytest.mark.filterwarnings("ignore:these times are the emulator's")

X = np.arange(1, 65, dtype=np.float32)
DOUBLED = {"x": X, "expect": {"y": 2 * X}}
RIGHT = "y[i] = {n} * x[i] - ({n} - 2) * x[i];"
# The status, words of the message, and the kernel's body.
BROKEN = [
    ("compile_error", "missing{n}", "y[i] = missing{n};"),
    ("mismatch", "1 of 64", "y[i] = 2 * x[i] + (i == {n} % 64);"),
    ("fault", "", "y[i + ({n}LL << 32)] = 0;"),
    ("mismatch", "", "if (i != {n} % 64) y[i] = 2 * x[i];"),
    ("fault", "", "if (x[0] < {n} + 2) __trap();"),
    ("mismatch", "x", "y[i] = 2 * x[i]; const_cast<float*>(x)[i] = -{n};"),
]
ENDLESS = "while (*(volatile const float*)x > 0) y[i] = {n};"


def job_of(body, n=0, kernel="twice", **settings):
    text = f"""__global__ void twice(const float* x, float* y) {{
        const int i = blockIdx.x * blockDim.x + threadIdx.x;
        {body.format(n=n)}
    }}"""
    block = "BLOCK" if "tune" in settings else "64"
    return kiln.Job(
        kiln.Source(text, name=f"candidate{n}.cu"),
        buffers={
            "x": {"shape": [64], "dtype": "float32"},
            "y": {"shape": [64], "dtype": "float32", "output": True},
        },
        step={"launch": kernel, "grid": [f"64 / {block}"], "block": [block], "args": ["x", "y"]},
        **settings,
    )


@pytest.fixture(scope="module")
def ray():
    with local_ray(num_cpus=3) as connected:
        import kiln.ray  # noqa: F401

        yield connected


def test_the_judges_batch_runs_on_the_cluster(ray, tmp_path):
    sources = {"correct": solution(), "wrong": solution(value="1"), "runtime_error": "\n1 / 0"}
    lines = [json.dumps({"task": task(), "solution": one}) for one in sources.values()]
    pairs, out = tmp_path / "pairs.jsonl", tmp_path / "out.jsonl"
    pairs.write_text("\n".join(lines))
    options = ["--batch", pairs, "-o", out, "--ray", os.environ["RAY_ADDRESS"], "--device", "cpu"]
    subprocess.run([sys.executable, "-m", "kiln.judge", *options], check=True)
    assert [json.loads(line)["verdict"] for line in out.read_text().splitlines()] == [*sources]
    eventually(lambda: ray.available_resources().get("CPU") == 3)


@pytest.fixture(scope="module")
def pool(ray):
    with kiln.ray.Pool(2, emulated=True, server_flags=["--compilers", "1"]) as started:
        yield started


def pid_of(ray, actor):
    return ray.get(actor.__ray_call__.remote(lambda _: os.getpid()), timeout=120)


def server_of(pid):
    eventually(lambda: "kiln-server" in children_of(pid).values(), 120)
    return next(child for child, name in children_of(pid).items() if name == "kiln-server")


def test_a_pool_gives_the_judges_verdicts(pool):
    pairs = [(task(), solution(value="x[i] + 1")), (task(), "import os\nos.abort()")]
    near, crashed = pool.verdicts(pairs, constants={"ROWS": 1})
    assert isinstance(near, kiln.judge.Verdict) and "of 32 elements" in near.reason
    assert crashed.verdict == "runtime_error"


def test_200_kernels_get_their_verdicts_though_an_actor_and_a_server_die(ray, pool):
    wanted, candidates = [], []
    for n in range(1, 201):
        status, words, body = BROKEN[n // 4 % len(BROKEN)] if n % 4 == 0 else ("ok", "", RIGHT)
        candidate = job_of(body, n)
        if n % 100 == 33:
            status, candidate = "timeout", kiln.ray.Candidate(job_of(ENDLESS, n), kernel_time=0.3)
        elif n % 50 == 7:
            status, words, candidate = "invalid", "thrice", job_of(body, n, kernel="thrice")
        wanted.append((status, words.format(n=n)))
        candidates.append(candidate)
    victim, other = (pid_of(ray, actor) for actor in pool.actors)
    orphan = server_of(victim)

    outcomes = []
    for outcome in pool.outcomes(candidates, **DOUBLED):
        outcomes.append(outcome)
        if len(outcomes) == 60:
            os.kill(victim, signal.SIGKILL)
        if len(outcomes) == 140:
            os.kill(server_of(other), signal.SIGKILL)

    assert [outcome.status for outcome in outcomes] == [status for status, _ in wanted]
    for n, (outcome, (status, words)) in enumerate(zip(outcomes, wanted, strict=True), 1):
        assert words in outcome.message
        assert bool(outcome) == (status == "ok")
        if outcome:
            assert outcome.time_us > 0
            assert outcome.result.verdict.comparisons[0].elements == 64
        elif status == "compile_error":
            assert outcome.error.diagnostics[0].file == f"candidate{n}.cu"
        elif words == "1 of 64":
            assert outcome.error.verdict.comparisons[0].worst_index == (n % 64,)
    assert len(pool.actors) == 2
    assert pid_of(ray, pool.actors[0]) != victim
    eventually(lambda: has_ended(orphan))


def test_ray_keeps_to_loopback(pool):
    processes = descendants(os.getpid())
    assert {"raylet", "gcs_server"} <= set(processes.values())
    assert socket_addresses([os.getpid(), *processes]) - {"::1"} == {"127.0.0.1"}


def test_candidates_may_be_ops_and_have_arguments_of_their_own(pool):
    tunable = job_of("y[i] = (BLOCK == 16 ? 3 : 2) * x[i];", tune={"BLOCK": [64, 32, 16]})
    candidates = [kiln.ray.Candidate(tunable, BLOCK=block) for block in (32, 16)]
    candidates += [kiln.ray.Candidate(tunable, x=X[:3]), "no_such_op"]
    outcomes = pool.evaluate(candidates, **DOUBLED)
    assert [one.status for one in outcomes] == ["ok", "mismatch", "invalid", "invalid"]
    assert outcomes[0].result.config == {"BLOCK": 32}
    assert pool.evaluate(["erfinv"], input=X / 100)[0].time_us > 0
    assert pool.evaluate([]) == []
    with pytest.raises(kiln.InvalidArgumentError, match=r"expected a kiln\.Job"):
        pool.evaluate([tunable, 7])


def sweep_job(n):
    """Only BLOCK=32 with KIND=-1 doubles x."""
    body = "static_assert(KIND != 3); y[i] = (KIND == -1 ? 64 / BLOCK * (BLOCK < 64) : 1) * x[i];"
    space = {"BLOCK": [64, 32, 16], "KIND": [1, -1, 2, 3]}
    return job_of(body, n, tune=space, restrict="BLOCK > 16")


def test_a_split_sweep_tries_each_configuration_once(pool):
    # Nothing is expected, so every part must judge by the default's outputs.
    result = pool.tune(sweep_job(1), x=X)
    statuses = {1: "ok", -1: "mismatch", 2: "ok", 3: "compile_error"}
    assert sorted((*one.config.values(), one.status) for one in result.trials) == sorted(
        (block, kind, status) for block in (64, 32) for kind, status in statuses.items()
    )
    assert (result.candidates, result.pruned, result.trials_run) == (8, 4, 8)
    assert result.default_us >= result.time_us > 0
    assert len(pool.tune(sweep_job(1), x=X, trials=5).trials) == 5


def test_a_split_sweep_gives_a_winner_that_later_calls_use(pool, tmp_path):
    job = sweep_job(2)
    result = pool.tune(job, **DOUBLED)
    assert result.config == {"BLOCK": 32, "KIND": -1}
    rows = list(csv.DictReader(io.StringIO(result.csv)))
    assert [row["status"] for row in rows] == [one.status for one in result.trials]
    assert [(row["BLOCK"], row["KIND"]) for row in rows if row["winner"] == "true"] == [
        ("32", "-1")
    ]
    assert pool.evaluate([job], **DOUBLED, untuned=False)[0].result.winner == result.winner

    with pytest.raises(kiln.TuningError, match="mismatch") as raised:
        pool.tune(job, KIND=1, **DOUBLED)
    assert len(raised.value.result.trials) == 2

    assert pool.export_winners(tmp_path / "winners.json", job) == 1
    with kiln.connect(device="cpu", cache_dir=tmp_path) as k:
        k.import_winners(tmp_path / "winners.json")
        assert k.run(job, x=X).winner == result.winner


def test_the_finalists_are_the_default_and_the_fastest_of_each_model(ray):
    def part(model, times):
        trials = [
            SimpleNamespace(
                config={"N": n}, status="ok" if time else "fault", time_us=time, final_us=0
            )
            for n, time in {0: 999, **times}.items()
        ]
        return SimpleNamespace(device=SimpleNamespace(name=model), trials=trials)

    parts = [
        part("quick", {1: 8, 2: 1, 3: 0, 4: 3, 5: 7}),
        part("quick", {6: 2, 7: 4, 8: 5, 9: 6}),
        part("slow", {10: 50}),
    ]
    restriction = kiln.ray._split.final_of(job_of(RIGHT), parts)._message.restrict[-1]
    assert restriction == " || ".join(f"N == {n}" for n in (0, 2, 6, 4, 7, 8, 9, 10))


def test_the_example_runs(ray, pool, capsys, monkeypatch):
    eventually(lambda: ray.available_resources().get("CPU") == 1)
    monkeypatch.setattr(ray, "init", lambda address: None)
    runpy.run_path(ROOT / "examples/ray_batch.py", run_name="__main__")
    printed = capsys.readouterr().out
    assert "{'ok': 2, 'mismatch': 1, 'compile_error': 1, 'fault': 1}" in printed
    assert "12 of 12 configurations" in printed


def test_a_pool_that_cannot_start_says_why(ray):
    with (
        pytest.warns(kiln.KilnWarning, match="going on with 0 actors"),
        pytest.raises(kiln.UnavailableError, match="--no-such-flag"),
    ):
        kiln.ray.Pool(1, server_flags=["--no-such-flag"])
    with pytest.raises(kiln.FailedPreconditionError, match="no room"):
        kiln.ray.Pool(actor_options={"num_cpus": 4})


def test_each_gpu_gets_an_actor(ray):
    gpus = int(ray.cluster_resources().get("GPU", 0))
    if not gpus:
        pytest.skip("needs a GPU")
    with kiln.ray.Pool(actor_options={"num_cpus": 0}) as on_gpus:
        devices = ray.get([actor.device.remote() for actor in on_gpus.actors])
        assert len({device.uuid for device in devices if not device.emulated}) == gpus
        jobs = [job_of(body, 5) for body in (RIGHT, BROKEN[2][2], ENDLESS, BROKEN[1][2], RIGHT)]
        statuses = [one.status for one in on_gpus.evaluate(jobs, **DOUBLED, kernel_time=2)]
        assert statuses == ["ok", "fault", "timeout", "mismatch", "ok"]
        assert on_gpus.tune(job_of(RIGHT, tune={"BLOCK": [64, 32]}), **DOUBLED).time_us > 0


def test_an_actor_that_never_comes_back_leaves_its_tasks_to_the_others(ray, pool, monkeypatch):
    """It uses the pool up, so it comes after the others that need it."""
    jobs = [job_of(RIGHT, n) for n in range(1, 4)] * 4
    first, second = pool.actors
    hung = pid_of(ray, first)
    monkeypatch.setattr(pool._actors, "_patience", 4)
    os.kill(hung, signal.SIGSTOP)
    try:
        with pytest.warns(kiln.KilnWarning, match="did not answer for 4 s"):
            assert all(pool.evaluate(jobs, **DOUBLED))
    finally:
        if not has_ended(hung):
            os.kill(hung, signal.SIGKILL)
    assert pool.actors == (second,)

    ray.kill(second)
    with pytest.warns(kiln.KilnWarning, match="going on with 0 actors"):
        outcomes = pool.evaluate(jobs, **DOUBLED)
    assert len(outcomes) == len(jobs)
    assert outcomes[-1].status == "lost"
    assert "no actor is left" in outcomes[-1].message
    pool.close()
    with pytest.raises(kiln.FailedPreconditionError, match="closed"):
        pool.evaluate(jobs)


def test_without_ray_the_import_names_the_extra():
    script = """
        import sys
        sys.modules["ray"] = None
        try:
            import kiln.ray
        except ImportError as error:
            print(error)"""
    assert "install kiln-jit[ray]" in output_of(script)
