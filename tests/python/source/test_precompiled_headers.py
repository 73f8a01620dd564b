"""CUB and its like are precompiled, and that changes nothing but the time."""

import tempfile
from pathlib import Path

import pytest
from servers import eventually

import kiln

SOURCE = """
#include <cub/cub.cuh>
__global__ void sum(float* x) {
  using Reduce = cub::BlockReduce<float, BLOCK>;
  __shared__ Reduce::TempStorage room;
  x[0] = Reduce(room).Sum(std::max(x[threadIdx.x], 0.0f));
}
"""
ONE_PROCESS = "--device", "cpu", "--compilers", "1"


@pytest.fixture
def servers(start_server, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    return lambda name, *flags: start_server("--cache-dir", tmp_path / name, *ONE_PROCESS, *flags)


def cubin(k, text, block=64, arch="sm_90"):
    return k.compile(kiln.Source(text, defines={"BLOCK": block}), arch=arch).images[0].cubin


def test_one_file_serves_edits_and_gives_the_same_code(servers, tmp_path):
    server, plain = servers("a"), servers("b", "--compile-memory", "2G")
    with kiln.connect(server.address) as k, kiln.connect(plain.address) as without:
        cubin(k, SOURCE)
        (made,) = tmp_path.glob("kiln-headers-*/*")
        edited = SOURCE.replace("std::max", "std::min")
        assert cubin(k, edited, 128) == cubin(without, edited, 128)
        with pytest.raises(kiln.CompileError) as failure:
            cubin(k, SOURCE.replace(".Sum", ".Sun"))
        assert [(one.file, one.line) for one in failure.value.diagnostics] == [("kernel.cu", 6)]
        assert list(tmp_path.glob("kiln-headers-*/*")) == [made]

        made.write_bytes(b"damaged")
        assert cubin(k, edited, 256) == cubin(without, edited, 256)
        assert cubin(k, SOURCE.replace("Sum(", "Sum(__half(1) * (__half)"), arch="sm_80")
    server.process.terminate()
    eventually(lambda: not list(tmp_path.glob("kiln-headers-*")))


def test_a_killed_servers_files_go_and_a_living_ones_stay(servers, tmp_path):
    killed, living = servers("a"), servers("b")
    for server in (killed, living):
        with kiln.connect(server.address) as k:
            cubin(k, SOURCE)
    killed.process.kill()
    killed.process.wait()
    assert len(list(tmp_path.glob("kiln-headers-*/*"))) == 2
    (passing := servers("c").process).terminate()
    passing.wait()
    assert len(list(tmp_path.glob("kiln-headers-*/*"))) == 1


def test_none_is_kept_where_a_worker_could_read_it(servers, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as shared:
        monkeypatch.setenv("TMPDIR", shared)
        with kiln.connect(servers("a").address) as k:
            assert cubin(k, SOURCE)
            assert not list(Path(shared).glob("kiln-headers-*"))
