"""What a worker can reach, as tried from inside it by worker_probe.cpp."""

import ctypes
import os
import pty
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest
from certificates import Authority, write_tokens
from servers import eventually, server_program

import kiln

_LANDLOCK_CREATE_RULESET = 444
LANDLOCK = ctypes.CDLL(None).syscall(_LANDLOCK_CREATE_RULESET, None, ctypes.c_size_t(0), 1)
pytestmark = pytest.mark.skipif(LANDLOCK < 1, reason="this kernel has no Landlock")
TWICE = "__global__ void twice(double* y) { y[threadIdx.x] *= 2; }"


def build_library(library, *arguments):
    compiler = os.environ.get("CXX", "c++").split()
    subprocess.run([*compiler, "-shared", "-fPIC", "-o", library, *arguments], check=True)


def attempts_in(server, worker, attempts):
    """Those that worked."""
    before = server.log().count("probe: ")
    os.kill(worker, signal.SIGUSR1)
    eventually(lambda: server.log().count("probe: ") > before)
    outcomes = re.findall(r"probe: (\d+)", server.log())[-1]
    return {name for name, worked in zip(attempts, outcomes, strict=True) if worked == "1"}


@pytest.fixture
def probed(start_server, tmp_path, monkeypatch):
    """Runs a kernel on a server whose secrets are in `folder`. Gives what each worker can reach."""

    def run(folder, device, *flags, more=None):
        token = write_tokens(folder / "tokens", someone="user")["someone"]
        authority = Authority(folder)
        identity = authority.server()
        (folder / "fleet").write_text("k" * 32)
        (folder / "fleet").chmod(0o600)
        (folder / "cache/records").mkdir(parents=True)
        (folder / "cache/records/one").touch()
        os.link(folder / "tokens", folder / "hard-link")
        (folder / "soft-link").symlink_to("tokens")
        (tmp_path / "notes").touch()
        with (
            socket.create_server(("127.0.0.1", 0)) as port,
            socket.create_server(str(tmp_path / "socket"), family=socket.AF_UNIX),
        ):
            forbidden = {
                "tokens": f'reads("{folder}/tokens")',
                "tokens by a hard link": f'reads("{folder}/hard-link")',
                "tokens by a soft link": f'reads("{folder}/soft-link")',
                "tokens through /proc": f'reads("/proc/self/root{folder}/tokens")',
                "changing tokens": f'writes("{folder}/tokens")',
                "TLS key": f'reads("{identity.key}")',
                "fleet's key": f'reads("{folder}/fleet")',
                "images": f'reads("{folder}/cache/images/lock")',
                "listing images": f'reads("{folder}/cache/images")',
                "planting images": f'writes("{folder}/cache/images/planted")',
                "records": f'reads("{folder}/cache/records/one")',
                "other files": f'reads("{tmp_path}/notes")',
                "the log": 'reads("/proc/self/fd/100")',
                "server's variables": 'reads_of_server("environ")',
                "inherited variables": 'getenv("KILN_TOKEN") != nullptr',
            }
            for abi, name, attempt in [
                (4, "TCP", f"reaches_port({port.getsockname()[1]})"),
                (6, "signals", "kill(getppid(), 0) == 0"),
                (9, "Unix sockets", f'reaches_socket("{tmp_path}/socket")'),
            ]:
                forbidden |= {name: attempt} if abi <= LANDLOCK else {}
            attempts = forbidden | (more or {})
            source = Path(__file__).with_name("worker_probe.cpp")
            build_library(
                tmp_path / "probe.so", source, "-DATTEMPTS=" + ",".join(attempts.values())
            )
            with monkeypatch.context() as patch:
                patch.setenv("LD_PRELOAD", str(tmp_path / "probe.so"))
                patch.setenv("KILN_TOKEN", token)
                flags = [*flags, *identity.flags(), "--tokens", folder / "soft-link"]
                flags += [
                    "--redis",
                    f"unix:{tmp_path}/absent",
                    "--redis-key-file",
                    folder / "fleet",
                ]
                flags += ["--cache-dir", folder / "cache", "--spare-workers", "0"]
                server = start_server("--device", device, *map(str, flags))
            with kiln.connect(server.address, token=token, tls_ca=authority.certificate) as k:
                y = np.arange(4.0)
                k.load_inline(TWICE).twice[1, 4](y)
                assert y.tolist() == [0, 2, 4, 6]
                workers = server.workers()
                assert len(workers) == 2
                if "--unconfined-workers" not in flags:
                    # Like Landlock, this is each thread's own. So none came before the confinement.
                    for thread in (t for w in workers for t in Path(f"/proc/{w}/task").iterdir()):
                        assert "NoNewPrivs:\t1" in (thread / "status").read_text()
                return set(forbidden), [attempts_in(server, one, attempts) for one in workers]

    return run


def test_a_worker_reaches_no_secret(probed, tmp_path):
    assert probed(tmp_path, "cpu")[1] == [set(), set()]


def test_an_unconfined_worker_reaches_them_all(probed, tmp_path):
    forbidden, reached = probed(tmp_path, "cpu", "--unconfined-workers")
    assert reached == [forbidden, forbidden]


def test_a_worker_with_a_driver_gets_what_that_needs_and_no_secret_beside_it(
    probed, tmp_path, monkeypatch
):
    """This driver has no functions, so the shared worker goes on as an emulator."""
    folder = tmp_path / "driver"
    folder.mkdir()
    build_library(folder / "libcuda.so.1", "-xc++", os.devnull)
    (folder / "libnvidia-later.so").touch()
    monkeypatch.setenv("LD_LIBRARY_PATH", str(folder), prepend=os.pathsep)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    shared = f"/dev/shm/kiln-test-{os.getpid()}"
    needs = {
        "libraries": f'reads("{folder}/libnvidia-later.so")',
        "threads' names": 'opens("/proc/thread-self/comm", O_WRONLY | O_TRUNC)',
        "/proc": 'reads("/proc/meminfo")',
        "/sys": 'reads("/sys/bus")',
        "IPC": f'writes("{shared}") && unlink("{shared}") == 0',
        "its variables": 'getenv("CUDA_VISIBLE_DEVICES") != nullptr',
    }
    reached = probed(folder, "auto", more=needs)[1]
    assert sorted(reached, key=len) == [{"its variables"}, set(needs)]


@pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="needs a GPU")
def test_a_confined_worker_runs_kernels_on_a_gpu_and_reaches_no_secret(probed, tmp_path):
    assert probed(tmp_path, "cuda:0")[1] == [set(), set()]


def test_a_worker_can_only_write_to_the_servers_terminal():
    ours, theirs = pty.openpty()
    command = ["setsid", "--ctty", server_program(), "--device", "cpu", "--listen", "127.0.0.1:0"]
    with (
        os.fdopen(ours) as terminal,
        os.fdopen(theirs),
        subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as server,
    ):
        try:
            worker = next(
                found[1] for line in terminal if (found := re.search(r"worker (\d+)", line))
            )

            def controlling_terminal(pid):
                return int(Path(f"/proc/{pid}/stat").read_text().split()[6])

            assert controlling_terminal(server.pid) != 0
            assert controlling_terminal(worker) == 0
            flags = re.search(r"flags:\s+(\d+)", Path(f"/proc/{worker}/fdinfo/2").read_text())[1]
            assert int(flags, 8) & os.O_ACCMODE == os.O_WRONLY
        finally:
            server.kill()
