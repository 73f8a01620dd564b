"""What the tuner lets win, and what it remembers."""

import collections
import json
import warnings
from pathlib import Path

import numpy as np
import pytest
from kernels import X, launch, output
from servers import ROOT

import kiln

pytestmark = pytest.mark.filterwarnings("ignore:.*emulator:kiln.KilnWarning")

# Each is the kernel's ending for one value of KIND. Those that go wrong skip the slow part.
PLANTED = """
__global__ void twice(const float* x, float* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float value = x[i];
  if (KIND <= 1) {
    for (int round = 0; round < (KIND == 0 ? 2000 : 100); ++round) {
      value = fmaxf(value * 0.5f, *(volatile const float*)&x[i]);
    }
  }
  if (KIND == 2 && i == 17) value += 1;
  if (KIND == 3) y[1ll << 40] = 0;
  if (KIND == 4) while (*(volatile const float*)x < 1e9f) {}
  if (KIND == 5) return;
  if (KIND == 6) const_cast<float*>(x)[i] = 0;
  static_assert(KIND != 7, "seven is planted");
  y[i] = 2 * value;
}
"""
SMALL = X[:64]


def planted(kinds, source=PLANTED, block=64, **rest):
    return kiln.Job(
        source,
        tune={"KIND": kinds, **rest.pop("tune", {})},
        buffers={"x": {"shape": ["n"]}, "y": output(["n"])},
        step=[launch("twice", "x", "y", "n", grid=f"ceil_div(n, {block})", block=block)],
        **rest,
    )


@pytest.fixture
def own_cache(start_server, tmp_path):
    """Starts a server on a cache folder of this test's."""
    return lambda folder="cache": start_server("--cache-dir", str(tmp_path / folder))


@pytest.fixture
def tuner(own_cache):
    with kiln.connect(own_cache().address) as k:
        yield k


@pytest.mark.parametrize("expect", [None, {"y": 2 * SMALL}], ids=["default", "given"])
def test_no_wrong_faulting_or_hanging_candidate_wins_or_ends_the_sweep(tuner, expect):
    kept = tuner.upload(SMALL)
    # The right and fast one comes last, after all that could have spoilt its inputs.
    job = planted([0, 2, 3, 4, 7, 5, 6, 1], unchecked=True)
    result = tuner.tune(job, x=kept, expect=expect)
    outcomes = {trial.config["KIND"]: (trial.status, trial.message) for trial in result.trials}
    for kind, status, words in [
        (0, "ok", ""),
        (1, "ok", ""),
        (2, "mismatch", "y[17] = 36, expected 34"),
        (3, "fault", ""),
        (4, "timeout", "time limit"),
        (5, "mismatch", "64 of 64"),
        (6, "mismatch", "input x was changed"),
        (7, "compile_error", "seven is planted"),
    ]:
        assert outcomes[kind][0] == status
        assert words in outcomes[kind][1]
    assert result.config == {"KIND": 1}
    assert result.time_us < result.default_us
    np.testing.assert_array_equal(kept.numpy(), SMALL)
    assert tuner.tune(job, x=SMALL, expect=expect).trials_run == 0


def test_a_wrong_default_is_no_reference_and_loses_to_an_expectation(tuner):
    with pytest.raises(kiln.KernelFaultError, match="default configuration, whose outputs"):
        tuner.tune(planted([3, 1]), x=SMALL)
    assert tuner.tune(planted([2, 1]), x=SMALL, expect={"y": 2 * SMALL}).config == {"KIND": 1}
    with pytest.raises(kiln.TuningError):
        tuner.tune(planted([2, 5]), x=SMALL[:32], expect={"y": 2 * SMALL[:32]})
    assert len(tuner.winners()) == 1


def test_an_in_place_buffer_is_restored_for_every_run(tuner):
    job = kiln.Job(
        """__global__ void bump(float* y) {
             const int i = threadIdx.x + BLOCK * blockIdx.x;
             if (y[i]++ != i) __trap();
           }""",
        tune={"BLOCK": [16, 32, 64]},
        buffers={"y": {"output": True}},
        step=[launch("bump", "y", grid="y.size / BLOCK", block="BLOCK")],
    )
    result = tuner.tune(job, y=SMALL, expect={"y": SMALL + 1})
    assert [trial.status for trial in result.trials] == ["ok"] * 3


def test_restrictions_and_device_limits_prune_before_compiling(tuner):
    blocks = {"BLOCK": [2048, 32, 64, 128]}
    job = planted([1, 7], block="BLOCK", tune=blocks, restrict=["KIND != 7", "BLOCK != 64"])
    with pytest.warns(kiln.KilnWarning, match="default configuration is not allowed"):
        result = tuner.tune(job, x=SMALL)
    assert (result.candidates, result.pruned) == (2, 6)
    assert [trial.config["BLOCK"] for trial in result.trials] == [32, 128]
    assert tuner.run(job, x=SMALL).config == result.config
    with pytest.raises(kiln.InvalidArgumentError, match=r"no configuration can run.*KIND=7"):
        tuner.tune(job, x=SMALL, config={"KIND": 7})


def test_whatever_could_change_a_verdict_starts_afresh(tuner):
    usual = {"job": planted([1]), "x": SMALL, "expect": {"y": 2 * SMALL}}

    def trials_run(**change):
        call = usual | change
        return tuner.tune(call.pop("job"), **call).trials_run

    assert (trials_run(), trials_run()) == (1, 0)
    for change in [
        {"job": planted([1], PLANTED + "// edited")},
        {"job": planted([1], block=32)},
        {"job": planted([1], options=["--use_fast_math"])},
        {"x": SMALL + np.float32(1e-6)},
        {"expect": {"y": 2 * SMALL + np.float32(1e-6)}},
        {"expect": None},
        {"rtol": 0.1},
        {"atol": 0.1},
        {"warm_l2": True},
    ]:
        assert (trials_run(**change), trials_run(**change)) == (1, 0), change
    assert trials_run(job=planted([1, 0])) == 1
    assert trials_run(fresh=True) == 1
    tuner.clear_cache()
    assert trials_run() == 0
    tuner.forget_trials()
    assert trials_run() == 1


@pytest.mark.parametrize("limit", [{}, {"trials": 12}], ids=["exhaustive", "search"])
def test_a_sweep_whose_server_is_killed_resumes_without_repeating_a_trial(own_cache, limit):
    job = planted([1, 2], block="BLOCK", tune={"BLOCK": list(range(32, 352, 32))})
    server = own_cache()
    finished = []

    def kill_after_five(event):
        finished.append(event.trial)
        if event.done == 5:
            server.kill()

    with kiln.connect(server.address, retries=0) as k, pytest.raises(kiln.UnavailableError):
        k.tune(job, x=SMALL, progress=kill_after_five, **limit)
    with kiln.connect(own_cache().address) as k:
        result = k.tune(job, x=SMALL, **limit)
    assert len(result.trials) == limit.get("trials", 20)
    assert 5 <= len(finished) <= result.trials_cached < len(result.trials)
    for before, after in zip(finished, result.trials, strict=False):
        assert (after.config, after.time_us, after.cached) == (before.config, before.time_us, True)
    assert result.config["KIND"] == 1


def test_a_job_uses_only_a_winner_verified_for_that_very_call(tuner):
    job = planted([0, 1])
    tuner.tune(job, x=SMALL)
    tuned = tuner.run(job, x=SMALL + 1)
    assert (tuned.config, tuned.tuned, tuned.winner_is_nearest) == ({"KIND": 1}, True, False)
    assert tuner.bench(job, x=SMALL, samples=1).config == {"KIND": 1}
    assert tuner.compile(job, x=SMALL[:63]).config == {"KIND": 0}
    carried = tuner.run(job, x=SMALL[:63])
    assert (carried.config, carried.winner_is_nearest) == ({"KIND": 1}, True)
    for untuned in [
        tuner.run(job, x=SMALL, untuned=True),
        tuner.run(job, x=SMALL, config={"KIND": 0}),
        tuner.run(planted([0, 1], block=32), x=SMALL),
        tuner.run(planted([0, 1], PLANTED + " "), x=SMALL),
        tuner.run(planted([0, 2]), x=SMALL),
    ]:
        assert (untuned.config, untuned.tuned) == ({"KIND": 0}, False)


def test_a_narrower_sweep_warns_that_it_replaces_a_faster_winner(tuner):
    job = planted([0, 1])
    tuner.tune(job, x=SMALL)
    with pytest.warns(kiln.KilnWarning, match="replaces a winner"):
        tuner.tune(job, x=SMALL, trials=1)
    assert tuner.run(job, x=SMALL).config == {"KIND": 0}
    assert tuner.tune(job, x=SMALL).trials_run == 0
    assert tuner.run(job, x=SMALL).config == {"KIND": 1}


def test_a_resumed_sweep_is_as_quick_to_call_a_hang(start_server, tmp_path):
    server = start_server("--cache-dir", str(tmp_path), "--kernel-time", "111s")
    with kiln.connect(server.address) as k:
        k.tune(planted([1]), x=SMALL)
        hang = k.tune(planted([1, 4]), x=SMALL).trials[1]
    assert hang.status == "timeout"
    assert "111 s" not in hang.message


def test_an_op_uses_the_winner_of_a_near_size_also_on_another_server(tuner, own_cache, tmp_path):
    x = np.linspace(-0.9, 0.9, 4096, dtype=np.float32)
    result = tuner.tune("erfinv", x, config={"BLOCK": 512})
    assert [trial.status for trial in result.trials] == ["ok"] * len(result.tunables["UNROLL"])
    tuner.export_winners(tmp_path / "winners.json")
    with kiln.connect(own_cache("other").address) as other:
        assert not other.run("erfinv", x).tuned
        other.import_winners(tmp_path / "winners.json")
        near = other.run("erfinv", x[:1000])
        assert (near.config, near.winner_is_nearest) == (result.config, True)
        np.testing.assert_array_equal(near.output, other.ops.erfinv(x, untuned=True)[:1000])
        assert not other.run("erfinv", x[:10]).tuned
        assert not other.run("erfinv", x.astype(np.float64)).tuned


def test_the_emulator_says_what_its_times_are_and_gives_no_gpu_its_winner(own_cache):
    address = own_cache().address
    with kiln.connect(address, device="cpu") as emulator, warnings.catch_warnings():
        warnings.simplefilter("error", kiln.KilnWarning)
        with pytest.warns(kiln.KilnWarning, match="not a GPU's"):
            assert emulator.tune(planted([0, 1]), x=SMALL).winner.emulated
    with kiln.connect(address) as k:
        assert k.run(planted([0, 1]), x=SMALL).tuned == k.device.emulated


def test_version_1_of_the_export_still_serves_an_op_and_a_job(own_cache):
    exported = Path(__file__).with_name("winners_v1.json")
    with kiln.connect(own_cache().address, device="cpu") as k:
        k.import_winners(exported)
        assert k.run(planted([0, 1]), x=SMALL).config == {"KIND": 1}
        assert k.run("erfinv", SMALL).config["BLOCK"] == 512
        again = exported.parent / k.cache_stats().directory / "again.json"
        k.export_winners(again)
    assert json.loads(again.read_text())["winners"] == json.loads(exported.read_text())["winners"]


def test_the_matrix_product_is_right_in_every_configuration_tried(tuner):
    job = kiln.Job.from_file(ROOT / "examples/jobs/matmul.toml")
    a, b = np.random.default_rng(0).normal(size=(2, 37, 37)).astype(np.float32)
    a, b = a[:, :21], b[:21, :35]
    expect = {"c": a.astype(np.float64) @ b}
    result = tuner.tune(job, a=a, b=b, expect=expect, trials=4 if tuner.device.emulated else 225)
    assert result.candidates == 225
    assert collections.Counter(trial.status for trial in result.trials).keys() == {"ok"}
