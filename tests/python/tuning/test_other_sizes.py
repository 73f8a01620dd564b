"""A job's winner at sizes that it was not tuned for, and sweeps over several sizes."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from servers import ROOT, server_program

import kiln

# Way 1 takes whole blocks for granted, and way 2 that n is at most 256. A sweep is given the way
# that is to win, so that no test depends on a time.
SOURCE = """
__global__ void twice(const float* x, float* y, int n) {
  const int i = blockIdx.x * 64 + threadIdx.x;
  if (i >= (WAY == 1 ? n / 64 * 64 : n)) return;
  if (WAY == 2 && n > 256) __trap();
  y[i] = 2 * x[i];
}
__global__ void other(const float* x, float* y, int n) { y[threadIdx.x] = x[0]; }
"""


@pytest.fixture
def k(start_server, tmp_path):
    with kiln.connect(start_server("--cache-dir", tmp_path / "cache").address) as connection:
        yield connection


def job(*ways, kernel="twice", restrict=()):
    return kiln.Job(
        SOURCE,
        tune={"WAY": ways},
        restrict=restrict,
        buffers={"x": {"shape": "n"}, "y": {"shape": "n", "output": True}},
        step={"launch": kernel, "grid": "ceil_div(n, 64)", "block": 64, "args": ["x", "y", "n"]},
    )


def ramp(n):
    return np.arange(1, n + 1, dtype=np.float32)


def way_at(k, job, n):
    result = k.run(job, x=ramp(n))
    np.testing.assert_array_equal(result["y"], 2 * ramp(n))
    return result.config["WAY"]


def test_another_size_takes_the_winner_and_the_report_says_so(k):
    tuned = k.tune(twice := job(0, 1), x=ramp(256), WAY=1)
    for report in (k.run(twice, x=ramp(512)), k.bench(twice, x=ramp(128), samples=1)):
        assert (report.config, report.winner_is_nearest) == ({"WAY": 1}, True)
        assert report.winner.id == tuned.winner.id
    assert not k.run(twice, x=ramp(256)).winner_is_nearest
    assert not k.run(twice, x=ramp(512), untuned=True).tuned
    assert len(k.winners()) == 1


@pytest.mark.parametrize(("way", "cause"), [(1, "y differs in 44 of 300"), (2, "trap|fault")])
def test_a_winner_that_fails_there_is_not_used_and_costs_nothing(k, way, cause):
    k.tune(twice := job(0, way), x=ramp(256), WAY=way)
    kept = k.upload(ramp(3))
    with pytest.warns(kiln.KilnWarning, match=f"the defaults are used.*at this size: .*({cause})"):
        assert way_at(k, twice, 300) == 0
    assert way_at(k, twice, 300) == 0
    assert kept.numpy().tolist() == [1, 2, 3]


def test_a_call_with_no_data_takes_it_only_once_one_with_data_has_checked_it(k):
    k.tune(twice := job(0, 1), x=ramp(256), WAY=1)
    spec = kiln.Spec((512,), "float32")
    assert k.compile(twice, x=spec).config == {"WAY": 0}
    k.run(twice, x=ramp(512))
    assert k.compile(twice, x=spec).config == {"WAY": 1}


def test_zeros_prove_nothing(k):
    k.tune(twice := job(0, 1), x=ramp(256), WAY=1)
    assert not k.run(twice, x=np.zeros(512, np.float32)).tuned
    assert way_at(k, twice, 512) == 1


def test_it_serves_neither_a_far_size_nor_another_kernel_nor_a_restricted_one(k):
    k.tune(job(0, 1), x=ramp(64), WAY=1)
    assert way_at(k, job(0, 1), 2048) == 0
    assert not k.run(job(0, 1, kernel="other"), x=ramp(128), y=ramp(128)).tuned
    assert way_at(k, job(0, 1, restrict=["WAY == 0 || n < 100"]), 128) == 0


def test_sizes_that_never_repeat_are_not_all_checked(k):
    k.tune(twice := job(0, 2), x=ramp(128), WAY=2)
    assert [way_at(k, twice, n) for n in range(10, 26)] == [2] * 16
    assert 0 in [way_at(k, twice, n) for n in range(26, 30)]


def test_the_nearest_of_several_sizes_is_taken(k):
    twice = job(0, 1, 2, restrict=["WAY != 1 || n > 256"])
    sizes = [{"x": ramp(64), "WAY": 2}, {"x": ramp(1024), "WAY": 1}]
    small, large = k.tune_sizes(twice, sizes, budget=600)
    assert (small.config, large.config) == ({"WAY": 2}, {"WAY": 1})
    assert (way_at(k, twice, 100), way_at(k, twice, 640)) == (2, 1)


def test_a_launch_carries_its_winner_and_an_export_of_winners_keeps_that(k, tmp_path):
    launch = k.load_inline(SOURCE, tune={"WAY": [0, 1]}).twice["ceil_div(n, 64)", 64]
    launch.tune(ramp(256), ramp(256), 256, config={"WAY": 1})
    k.export_winners(path := tmp_path / "winners.json")
    k.forget_winners(k.winners())
    k.import_winners(path)
    y = ramp(512)
    assert launch(ramp(512), y, 512).winner_is_nearest
    np.testing.assert_array_equal(y, 2 * ramp(512))


def test_the_command_tunes_at_each_size(k, tmp_path):
    def kiln_(verb, *words):
        command = [Path(server_program()).with_name("kiln"), verb, "--server", k.address]
        command += [ROOT / "examples/jobs/scale.toml", *words]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)

    refused = kiln_("tune", "--at", "n=1000", "--at", "m=5")
    assert (refused.returncode, k.winners()) == (2, [])
    sizes = "--trials", "2", "--at", "n=1000", "--at", "n=9000 UNROLL=2"
    sweeps = json.loads(kiln_("tune", *sizes, "--json", "--csv", "t.csv").stdout)["sweeps"]
    assert [one["tensors"]["x"]["shape"] for one in sweeps] == [[1000], [9000]]
    assert sorted(path.name for path in tmp_path.glob("*.csv")) == ["t.2.csv", "t.csv"]
    assert "At n=9000 UNROLL=2" in kiln_("tune", *sizes).stdout
    assert "checked against the defaults at this size" in kiln_("run", "n=8000").stdout
