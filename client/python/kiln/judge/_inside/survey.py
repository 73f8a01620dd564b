"""Finds what this machine offers, in a process that can afford to start the driver."""

import os

import torch

from kiln._errors import Error, FailedPreconditionError
from kiln._launch.native import native
from kiln.judge._line import Line
from kiln.torch._host.cache import Cache


def serve(line: Line) -> None:
    """Sends each GPU, as CUDA_VISIBLE_DEVICES names it and as people do; and if it has Landlock."""
    try:
        if not (module := native()):
            raise FailedPreconditionError(
                "the judge needs Kiln's full package, and this is the Python client alone"
            )
        Cache()
    except Error as error:
        return line.send(error)
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    visible = os.environ.get("CUDA_VISIBLE_DEVICES") or ",".join(map(str, range(count)))
    gpus = [(visible.split(",")[one], torch.cuda.get_device_name(one)) for one in range(count)]
    line.send((gpus, module.confine((), (), b"")))
