"""Chooses where NVRTC and the CUDA headers come from: a toolkit, or else NVIDIA's wheels.

Prints `toolkit DIR`, or `wheels VERSION REQUIREMENT...`.
"""

import ctypes
import os
import re
import shutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

Version = tuple[int, int]


def cuda_12(nvrtc: str, nvcc: str, runtime: str, cccl: str, **more: str) -> list[str]:
    # Before CUDA 13, the crt/ headers are in the nvcc wheel.
    pins = {"nvrtc": nvrtc, "nvcc": nvcc, "runtime": runtime, "cccl": cccl, **more}
    return [f"nvidia-cuda-{name}-cu12=={version}" for name, version in pins.items()]


def cuda_13(nvrtc: str, runtime: str, cccl: str, cupti: str) -> list[str]:
    pins = {"nvrtc": nvrtc, "crt": nvrtc, "runtime": runtime, "cccl": cccl, "cupti": cupti}
    return [f"nvidia-cuda-{name}=={version}" for name, version in pins.items()]


WHEELS = {
    # NVRTC cannot read the CUB of the older CCCL wheels, which includes the host's headers.
    (12, 0): cuda_12("12.0.140", "12.0.140", "12.0.146", "12.8.90"),
    (12, 4): cuda_12("12.4.127", "12.4.131", "12.4.127", "12.8.90"),
    (12, 8): cuda_12("12.8.93", "12.8.93", "12.8.90", "12.8.90", cupti="12.8.90"),
    (12, 9): cuda_12("12.9.86", "12.9.86", "12.9.79", "12.9.27", cupti="12.9.79"),
    (13, 0): cuda_13("13.0.88", "13.0.96", "13.0.85", cupti="13.0.85"),
}
OLDEST_GPU_OF_CUDA_13 = (7, 5)
# The first CUDA that compiles for each of the GPUs that 12.0 does not know.
FIRST_CUDA = {
    (10, 0): (12, 8),
    (10, 1): (12, 8),
    (10, 3): (12, 9),
    (12, 0): (12, 8),
    (12, 1): (12, 9),
}


class Driver(NamedTuple):
    version: Version
    gpus: Sequence[Version]


def installed_driver() -> Driver | None:
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    number = ctypes.c_int()
    if cuda.cuDriverGetVersion(ctypes.byref(number)) != 0:
        return None
    version = (number.value // 1000, number.value % 1000 // 10)
    gpus = []
    if cuda.cuInit(0) == 0 and cuda.cuDeviceGetCount(ctypes.byref(number)) == 0:
        major, minor = ctypes.c_int(), ctypes.c_int()
        for gpu in range(number.value):
            if cuda.cuDeviceComputeCapability(ctypes.byref(major), ctypes.byref(minor), gpu) == 0:
                gpus.append((major.value, minor.value))
    return Driver(version, gpus)


def newest_usable(driver: Driver | None) -> Version:
    """The newest CUDA whose output this machine loads. A driver refuses PTX newer than itself."""
    if driver is None or driver.version < min(WHEELS):
        return (13, 99)  # Only the emulator will run.
    if any(gpu < OLDEST_GPU_OF_CUDA_13 for gpu in driver.gpus):
        return min(driver.version, (12, 99))
    return driver.version


def oldest_usable(driver: Driver | None) -> Version:
    """The oldest CUDA that compiles for all of this machine's GPUs."""
    later = [gpu for gpu in (driver.gpus if driver else ()) if gpu > (9, 0)]
    return max((FIRST_CUDA.get(gpu, (13, 0)) for gpu in later), default=min(WHEELS))


def toolkit_version(folder: Path) -> Version | None:
    """The version of the toolkit in a folder, if it has all that Kiln takes from one."""
    include = folder / "include"
    if not all((include / name).exists() for name in ("cuda.h", "nvrtc.h", "cuda_fp16.h", "crt")):
        return None
    if not any((include / name / "cub").exists() for name in ("", "cccl")):
        return None
    found = re.search(r"#define CUDA_VERSION (\d+)", (include / "cuda.h").read_text("latin-1"))
    if found is None:
        return None
    major, rest = divmod(int(found[1]), 1000)
    if major not in (12, 13) or not any(folder.glob(f"lib*/libnvrtc.so.{major}")):
        return None
    return (major, rest // 10)


def toolkit_folders() -> list[Path]:
    folders = [Path(value) for name in ("CUDA_HOME", "CUDA_PATH") if (value := os.getenv(name))]
    if nvcc := shutil.which("nvcc"):
        folders.append(Path(nvcc).resolve().parent.parent)
    folders += [Path("/usr/local/cuda"), Path("/opt/cuda")]
    return folders + sorted(Path("/usr/local").glob("cuda-*"), reverse=True)


def wheels(version: Version) -> str:
    return " ".join(["wheels", "{}.{}".format(*version), *WHEELS[version]])


def choose(switch: str, driver: Driver | None, folders: Iterable[Path]) -> str:
    newest = newest_usable(driver)
    usable = [version for version in WHEELS if version <= newest]
    if switch == "":
        for folder in folders:
            version = toolkit_version(folder)
            if version is not None and oldest_usable(driver) <= version <= newest:
                return f"toolkit {folder.absolute()}"
    if switch in ("", "auto"):
        return wheels(max(usable))
    named = [v for v in WHEELS if switch in (str(v[0]), "{}.{}".format(*v))]
    if not named:
        known = ", ".join("{}.{}".format(*version) for version in WHEELS)
        sys.exit(f"kiln: KILN_CUDA_WHEELS is '{switch}'; expected auto, 12, 13 or one of {known}")
    # What was asked for is given even if this driver cannot load it: it may be for another host.
    return wheels(max((v for v in named if v in usable), default=min(named)))


def choose_for_this_machine() -> str:
    return choose(os.getenv("KILN_CUDA_WHEELS", ""), installed_driver(), toolkit_folders())


if __name__ == "__main__":
    print(choose_for_this_machine())
