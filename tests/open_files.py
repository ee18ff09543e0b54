import os
import sys
from pathlib import Path


def delete_unless_open(path):
    """Refuse as Windows does. Linux would delete an open file, but says which ones are."""
    if sys.platform == "linux":
        assert str(path.resolve()) not in map(os.path.realpath, Path("/proc/self/fd").iterdir())
    path.unlink()
