"""Writes fixtures/ with the libraries that people use. Needs numpy, ml_dtypes and safetensors."""

import pickle
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

folder = Path(__file__).parent / "fixtures"
counting = np.arange(24).reshape(2, 3, 4)


def extremes(name):
    if name == "bool":
        return np.array([False, True])
    if name.startswith("float"):
        return np.array([-1.5, 0.25], name)
    return np.array([np.iinfo(name).min, np.iinfo(name).max], name)


names = ["bool", "float16", "float32", "float64"]
names += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
every_type = {name: extremes(name) for name in names}

for version in (1, 2, 3):
    with (folder / f"version{version}.npy").open("wb") as file:
        np.lib.format.write_array(file, counting.astype("float32"), (version, 0))

np.savez(folder / "single.npz", counting.astype("int16"))
np.savez_compressed(folder / "types.npz", **every_type)
np.savez_compressed(
    folder / "layouts.npz",
    fortran=np.asfortranarray(counting.astype("float32")),
    big_endian=counting.astype(">i4"),
    both=np.asfortranarray(counting.astype(">f8")),
    scalar=np.float64(2.5),
    empty=np.zeros((3, 0), "float32"),
)
np.savez_compressed(
    folder / "refused.npz",
    object=np.array([{"a": 1}]),
    structured=np.zeros(2, [("x", "f4"), ("y", "i4")]),
    complex=np.array([1j]),
    string=np.array(["kiln"]),
    date=np.array(["2020-01-01"], "datetime64[D]"),
    bfloat16=np.ones(2, ml_dtypes.bfloat16),
)
save_file(
    every_type | {"bfloat16": np.array([-1.5, 0.25], ml_dtypes.bfloat16)},
    folder / "types.safetensors",
    metadata={"format": "pt"},
)
save_file(
    {"weight": counting.astype("float16"), "tiny": np.ones(2, ml_dtypes.float8_e4m3fn)},
    folder / "mixed.safetensors",
)

# These two imitate how torch.save begins a file, in its zip format and in its older one.
with zipfile.ZipFile(folder / "zipped.pt", "w") as archive:
    archive.writestr(zipfile.ZipInfo("zipped/data.pkl"), pickle.dumps({}, protocol=2))
(folder / "legacy.pt").write_bytes(pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2))
(folder / "list.pickle").write_bytes(pickle.dumps([1.0, 2.0], protocol=4))
