"""Real servers and clients in child processes, and what /proc says of them."""

import contextlib
import os
import re
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import kiln

ROOT = Path(__file__).parents[3]
MIB = 1 << 20


def server_program():
    return os.environ.get("KILN_SERVER_PROGRAM") or str(ROOT / "build/bin/kiln-server")


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "Z"
    except OSError:
        return True


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came to hold"
        time.sleep(0.02)


@contextlib.contextmanager
def sampling(measure):
    """Gives a list that another thread fills with measurements until the block ends."""
    samples, done = [], threading.Event()

    def sample():
        while not done.wait(0.005):
            samples.append(measure())

    with ThreadPoolExecutor() as pool:
        sampler = pool.submit(sample)
        try:
            yield samples
        finally:
            done.set()
        sampler.result()


def used_bytes(k):
    """In whole MiB, since a worker keeps a few KiB for each of its lanes once that is used."""
    return sum(status.used_bytes for status in k.info().devices) // MIB * MIB


def children_of(pid):
    found = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            name, _, rest = stat.read_text().partition("(")[2].rpartition(")")
            if int(rest.split()[1]) == pid:
                found[int(stat.parent.name)] = name
    return found


def client_memory_in(pid):
    """The mappings and descriptors of clients' shared memory that a process holds."""
    held = Path(f"/proc/{pid}/maps").read_text().splitlines()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            held.append(str(descriptor.readlink()))
    return [entry for entry in held if "memfd:kiln-client" in entry]


def resident_bytes(pid):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) << 10


def python(script, *arguments, environment=None, **options):
    """Starts a client program."""
    folders = [str(Path(kiln.__file__).parents[1]), os.environ.get("PYTHONPATH")]
    return subprocess.Popen(
        [sys.executable, "-u", "-c", textwrap.dedent(script), *map(str, arguments)],
        env={
            **os.environ,
            "PYTHONPATH": os.pathsep.join(filter(None, folders)),
            **(environment or {}),
        },
        stdout=subprocess.PIPE,
        text=True,
        **options,
    )


def output_of(script, *arguments, **options):
    with python(script, *arguments, **options) as process:
        try:
            output = process.communicate(timeout=120)[0]
        finally:
            process.kill()
    assert process.returncode == 0, output
    return output.strip()


class Server:
    def __init__(self, log, *flags, listen="127.0.0.1:0", user=None):
        self._log = log
        # Popen's own `user` forks, and gRPC's handlers for that can crash the child.
        as_user = [] if user is None else ["setpriv", f"--reuid={user}"]
        with log.open("a") as errors:
            self.process = subprocess.Popen(
                [*as_user, server_program(), "--listen", listen, *flags],
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            )
        greeting = self.process.stdout.readline()
        assert greeting.startswith("listening on "), self.log()
        self.address = greeting.split()[-1]
        self.pid = self.process.pid

    def log(self):
        return self._log.read_text()

    def workers(self):
        return [pid for pid, name in children_of(self.pid).items() if name == "kiln-worker"]

    def kill(self):
        with self.process:
            self.process.kill()
