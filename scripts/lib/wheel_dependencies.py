"""Tells scikit-build-core what the Python package depends on.

A wheel with the server needs an NVRTC of the same major version as the CUDA headers inside it. Any
minor version will do, which leaves the choice to PyTorch's exact pin.
"""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from choose_cuda import choose_for_this_machine, toolkit_version

NVRTC = {12: "nvidia-cuda-nvrtc-cu12>=12,<13", 13: "nvidia-cuda-nvrtc>=13,<14"}


def is_client_only() -> bool:
    switch = os.getenv("KILN_CLIENT_ONLY", "")
    if switch not in ("", "0", "1"):
        sys.exit(f"kiln: KILN_CLIENT_ONLY is '{switch}'; expected 1 or 0")
    return switch == "1"


def cuda_major() -> int:
    """The major version of the CUDA that scripts/setup takes."""
    folder = os.getenv("KILN_CUDA_ROOT")
    if not folder:
        kind, _, folder = choose_for_this_machine().partition(" ")
        if kind == "wheels":
            return int(folder.partition(".")[0])
    version = toolkit_version(Path(folder))
    if version is None:
        sys.exit(f"kiln: KILN_CUDA_ROOT is '{folder}'; expected a CUDA 12 or 13 toolkit with NVRTC")
    return version[0]


def dynamic_metadata(settings: Mapping[str, Any], _project: object) -> dict[str, list[str]]:
    server = [] if is_client_only() else [NVRTC[cuda_major()]]
    return {"dependencies": [*settings["client"], *server]}


def dynamic_wheel(_settings: object) -> dict[str, bool]:
    """Wheels built from one source archive may differ in their dependencies."""
    return {"dependencies": True}
