"""The folder of an exported call: writing it, and running it with no server and no compiler."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NoReturn

from kiln._errors import Error, FailedPreconditionError, InvalidArgumentError
from kiln._launch.launcher import Form, Launcher
from kiln._launch.libraries import Library
from kiln._launch.native import check, native
from kiln._signature import Signature
from kiln._spec import Layout, Spec
from kiln._tuning.results import path_of
from kiln.v1 import kiln_pb2 as pb

_MANIFEST = "kiln-export.json"
_VERSION = 1


def write_export(folder: Path, files: Mapping[str, bytes]) -> None:
    """Whatever else the folder holds is left there."""
    for name in sorted(files, key=_MANIFEST.__eq__):
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise Error(f"the server names a file outside the export: {name}")
        try:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(files[name])
        except OSError as error:
            raise InvalidArgumentError(f"cannot write {folder / name}: {error.strerror}") from None


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InvalidArgumentError(f"cannot read {path}: {error.strerror}") from None


def _checked(folder: Path, entry: Mapping[str, str]) -> bytes:
    """The driver takes a cubin with no length, and would read past the end of a short one."""
    content = _read(path := folder / entry["file"])
    if hashlib.sha256(content).hexdigest() != entry["sha256"]:
        raise InvalidArgumentError(f"{path} is not the file that was exported; export again")
    return content


def _plan_of(folder: Path, target: Mapping[str, Any]) -> pb.LinkedPlan:
    plan = pb.LinkedPlan.FromString(_checked(folder, target["plan"]))
    for cubin, entry in zip(plan.cubins, target["cubins"], strict=True):
        cubin.code = _checked(folder, entry)
    return plan


class Exported(Launcher):
    """An exported op or job, from `kiln.load`. Call it as a `Prepared`, with arrays on a GPU.

    Attributes:
        inputs: The shape and dtype of each array that it takes.
        outputs: Likewise for those that it gives.
        archs: The architectures that it runs on.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        try:
            manifest = json.loads(_read(folder / _MANIFEST))
            if (manifest["format"], manifest["version"]) != ("kiln-export", _VERSION):
                raise InvalidArgumentError(
                    f"{folder / _MANIFEST} has version {manifest['version']}, and this Kiln reads "
                    f"version {_VERSION}"
                )
            self._plans = {arch: _plan_of(folder, one) for arch, one in manifest["targets"].items()}
            buffers = next(iter(self._plans.values())).buffers
            self.inputs = self._specs(manifest["inputs"], buffers, pb.PlanBuffer.OUTPUT)
            self.outputs = self._specs(manifest["outputs"], buffers, pb.PlanBuffer.INPUT)
            self._name, is_job = manifest["program"], manifest["job"]
        except Error:
            raise
        except (ValueError, LookupError, TypeError, AttributeError, StopIteration) as error:
            raise InvalidArgumentError(
                f"{folder / _MANIFEST} is not a whole export of Kiln's: {error!r}"
            ) from None
        self.archs = tuple(self._plans)
        ports = [[{"name": name} for name in names] for names in (self.inputs, self.outputs)]
        description = pb.OpDescription(name=self._name, inputs=ports[0], outputs=ports[1])
        op = None if is_job else Signature(description)
        taken = dict.fromkeys([*self.inputs, *(self.outputs if is_job else ())])
        super().__init__(list(taken), list(self.outputs), op, b"", {})

    def check(self) -> None:
        """As `Connection.check`: waits for this process's launches, and raises their bad data."""
        check()

    @staticmethod
    def _specs(
        names: Sequence[str], buffers: Sequence[pb.PlanBuffer], other: int
    ) -> dict[str, Spec]:
        layouts = {
            one.name: Layout.of(pb.Tensor(dtype=one.dtype, shape=one.shape))
            for one in buffers
            if one.role not in (other, pb.PlanBuffer.SCRATCH)
        }
        return {name: Spec(layouts[name].shape, layouts[name].dtype.name) for name in names}

    def _off_the_gpu(self, form: Form, values: Sequence[Any]) -> NoReturn:
        raise InvalidArgumentError(f"{self} takes PyTorch's or CuPy's arrays on a GPU")

    def _fit(self, library: Library, array: Any) -> Any:
        """Its kernels were compiled for addresses that are multiples of 16."""
        return library.copy(array) if library.address(array) % 16 else array

    def _ask(self, request: bytes) -> bytes:
        asked = pb.PrepareRequest.FromString(request)
        if (arch := f"sm_{asked.card.compute_capability}") not in self._plans:
            raise InvalidArgumentError(
                f"{self._folder} is for {', '.join(self.archs)}, and this GPU is {arch}; export "
                f"again with --arch {arch}"
            )
        for name, spec in (self.outputs | self.inputs).items():
            wanted = f"{spec.dtype}{list(spec.shape)}"
            if name in asked.call.inputs:
                given = Layout.of(asked.call.inputs[name])
                if (given.shape, given.dtype.name) != (spec.shape, spec.dtype):
                    raise InvalidArgumentError(
                        f"{name} is {given.dtype.name}{list(given.shape)}, but {self._name} was "
                        f"exported for {wanted}",
                        subject=name,
                    )
            elif name in self.inputs:
                raise InvalidArgumentError(f"{self} needs {name}, which is {wanted}", subject=name)
        return pb.PrepareResponse(plan=self._plans[arch]).SerializeToString()

    def __repr__(self) -> str:
        return f"<kiln.Exported {self._name}>"


def load(folder: str | os.PathLike[str]) -> Exported:
    """Opens what `kiln export` or `Connection.export` wrote. It starts no server."""
    if not native():
        raise FailedPreconditionError(
            "an export is run by Kiln's native module, and the Python client alone has none; "
            "install Kiln's full package"
        )
    return Exported(path_of(folder))
