"""Builds what all solutions' host code has in common. It sees nothing of any but a few flags."""

from kiln._errors import CompileError, Error
from kiln.judge._line import Line
from kiln.torch._host.building import Builder
from kiln.torch._host.cache import Cache
from kiln.torch._host.toolchain import find_toolchain


def serve(line: Line) -> None:
    """Sends the error if this machine cannot build host code at all."""
    flags, on_gpu = line.receive()
    try:
        Builder(find_toolchain(on_gpu, "-fopenmp" in flags), Cache(), print).groundwork(flags)
    except Error as error:
        return line.send(None if flags and isinstance(error, CompileError) else error)
    line.send(None)
