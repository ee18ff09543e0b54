"""On macOS the wheels of faiss and torch each bring an OpenMP runtime, and a process with both crashes."""

import sys

from entrep.core.errors import EntrepError


def openmp_runtimes_clash() -> bool:
    return sys.platform == "darwin"


def refuse_beside(loaded: str, work: str) -> None:
    """Call this before importing one of the two packages. `loaded` names the other."""
    if openmp_runtimes_clash() and loaded in sys.modules:
        raise EntrepError(
            f"{work} cannot run in a process that has loaded {loaded}: on macOS, faiss and torch crash "
            "each other. Do it in a new process, such as with the entrep command."
        )
