"""Shuts a solution's process in, before anything of the task's or the solution's has run."""

import contextlib
import os
import re
import resource
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from kiln._installation import cuda_headers, server_program
from kiln._launch.native import loaded_module
from kiln.torch._host.cache import Cache

_SYSTEM = "/usr /lib /lib64 /bin /etc /opt /nix /proc /sys /dev/random /dev/urandom"
_DEVICES = ("null", "zero", "nvidia*", "dxg", "dri")
_TOOLKITS = ("CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "KILN_NVRTC")
_LARGEST_FILE = 2 << 30


def _installation() -> Iterator[str | Path]:
    """Python's, Kiln's and the compiler's."""
    yield from (*_SYSTEM.split(), sys.prefix, sys.base_prefix, *sys.path[1:])
    yield from cuda_headers()
    for name in ("PATH", "LD_LIBRARY_PATH", "CPATH", *_TOOLKITS):
        yield from os.environ.get(name, "").split(os.pathsep)
    for program in filter(None, (server_program(), os.environ.get("CXX"))):
        prefix = Path(program).resolve().parent.parent
        yield from (prefix / one for one in ("bin", "lib", "libexec", "include", "share/kiln"))
        # A server that is run from its build folder uses the NVRTC that it was built with.
        with contextlib.suppress(OSError):
            yield from re.findall(
                r"KILN_CUDA_ROOT:\w+=(.*)", (prefix / "CMakeCache.txt").read_text()
            )


def _limit(what: int, most: int) -> None:
    hard = resource.getrlimit(what)[1]
    most = most if hard == resource.RLIM_INFINITY else min(most, hard)
    resource.setrlimit(what, (most, most))


def enter(scratch: Path, folders: Sequence[str], variables: Mapping[str, str]) -> None:
    """It may also read `folders`."""
    with scratch.with_suffix(".log").open("w") as log:
        os.dup2(log.fileno(), sys.stderr.fileno())
    module, shared = loaded_module(), Cache().folder
    readable = [*_installation(), shared, *folders]
    writable = [one for pattern in _DEVICES for one in Path("/dev").glob(pattern)]
    # The driver names its threads in /proc/self. The kernel may drop a folder there that nobody
    # holds open, and its rule with it.
    writable += [Path("/proc/self"), *Path("/run").glob("nvidia-*")]
    writable += [Path(variables.get("KILN_SERVER", "").removeprefix("unix:") or os.devnull)]
    os.open("/proc/self", os.O_PATH)
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    page = os.sysconf("SC_PAGE_SIZE")
    mapped = int(Path("/proc/self/statm").read_text().split()[5]) * page
    _limit(resource.RLIMIT_DATA, mapped + os.sysconf("SC_PHYS_PAGES") * page // 2)
    _limit(resource.RLIMIT_FSIZE, _LARGEST_FILE)
    _limit(resource.RLIMIT_CORE, 0)

    os.chdir(scratch)
    tempfile.tempdir, Cache.inherited, sys.dont_write_bytecode = str(scratch), shared, True
    own = ("HOME", "TMPDIR", "XDG_CACHE_HOME", "KILN_CACHE_DIR", "TRITON_CACHE_DIR")
    os.environ.update(dict.fromkeys(own, str(scratch)), **variables)
    module.confine(
        tuple(os.fsencode(one) for one in readable if one),
        tuple(map(os.fsencode, writable)),
        os.fsencode(scratch),
    )
