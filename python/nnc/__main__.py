"""`python -m nnc` runs the nnc program that this package uses, which a wheel does not put on PATH."""

import os
import sys

from ._child import cannot_start, environment, program

if __name__ == "__main__":
    try:
        os.execvpe(program(), ["nnc", *sys.argv[1:]], environment() or os.environ)
    except OSError as error:
        sys.exit(str(cannot_start(error)))
