"""The `kiln` command, which is the native program inside the package."""

import os
import signal
import sys

from kiln._installation import NATIVE_PROGRAMS, server_environment


def main() -> None:
    program = NATIVE_PROGRAMS / "kiln"
    if not program.is_file():
        sys.exit(
            "kiln: this install of kiln-jit is the Python client alone, so the kiln command "
            "needs the full package, which includes the server."
        )
    # Python ignores these, and a program inherits that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execve(program, [str(program), *sys.argv[1:]], server_environment())


if __name__ == "__main__":
    main()
