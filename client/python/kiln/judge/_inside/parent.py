"""Imports PyTorch once, and forks the other processes. It has no CUDA context and no thread."""

import contextlib
import ctypes
import gc
import os
import shutil
import signal
import sys
import traceback
from pathlib import Path
from typing import NoReturn

from kiln.judge._inside import candidate, groundwork, referee, survey
from kiln.judge._line import Line
from kiln.torch.cpp_extension import _replace_pytorchs

_ROLES = {"candidate": candidate, "groundwork": groundwork, "referee": referee, "survey": survey}
_PR_SET_PDEATHSIG = 1


def _become(role: str, gpu: str | None, descriptor: int) -> NoReturn:
    try:
        os.setpgid(0, 0)
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if gpu is not None:
            os.environ["CUDA_VISIBLE_DEVICES"] = gpu
        _ROLES[role].serve(Line(descriptor))
    except EOFError:
        pass
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _kill(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)


def _reap(pid: int) -> int | None:
    if os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
        return None
    _kill(pid)  # Whatever it started.
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _serve(line: Line, children: set[int]) -> None:
    while (request := line.receive())[0] != "end":
        if request[0] == "reap":
            if (status := _reap(request[1])) is not None:
                children.remove(request[1])
            line.send(status)
            continue
        if (pid := os.fork()) == 0:
            line.close()
            _become(request[1], request[2], line.descriptors[0])
        children.add(pid)
        os.setpgid(pid, pid)
        os.close(line.descriptors[0])
        line.send(pid)


def main() -> None:
    _replace_pytorchs()
    gc.freeze()  # A collection in a child would copy every page.
    children: set[int] = set()
    folder = Path.cwd()
    try:
        with contextlib.suppress(EOFError):
            _serve(Line(int(sys.argv[1])), children)
    finally:
        for pid in children:
            _kill(pid)
        for pid in children:
            os.waitpid(pid, 0)
        shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    main()
