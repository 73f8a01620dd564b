"""Runs a script, unedited, with Kiln's load_inline and load in the place of PyTorch's.

Without a GPU, CPU tensors stand in for CUDA's, and kernels run on the connection's device.
"""

import argparse
import runpy
import sys
from pathlib import Path

import kiln
from kiln.torch import _stand_ins, cpp_extension, get_connection


def main() -> None:
    parser = argparse.ArgumentParser("python -m kiln.torch", description=__doc__)
    parser.add_argument("script", type=Path)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args(sys.argv[1:2])
    if not options.script.is_file():
        parser.error(f"there is no file {options.script}")
    cpp_extension._replace_pytorchs()
    if not _stand_ins.has_gpu():
        try:
            device = get_connection().device
        except kiln.Error as error:
            sys.exit(f"kiln: {error}")
        print(
            f"kiln: no GPU here, so CPU tensors stand in, and kernels run on "
            f"{device.id} ({device.name})",
            file=sys.stderr,
        )
        _stand_ins.start()
    sys.argv = sys.argv[1:]
    sys.path[0] = str(options.script.resolve().parent)
    runpy.run_path(str(options.script), run_name="__main__")


if __name__ == "__main__":
    main()
