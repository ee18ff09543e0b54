"""A Wine prefix in which the Windows zip runs. Windows itself needs none of this.

Debian 12's Wine 8.0 lacks four things that Windows 10 has. Supplying them needs `ld` and `cc`.
"""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# Microsoft's runtime, which the zip holds, comes before Wine's own.
_NATIVE = "ucrtbase,msvcp140,msvcp140_1,msvcp140_2,vcruntime140,vcruntime140_1,vcomp140,concrt140=n,b"
# Python's `platform` module aborts in Wine's WMI. The others would each open a dialog and wait.
_DISABLED = "wbemprox,mscoree,mshtml,winedbg.exe=d"
# Wheels built with Rust take random numbers from this function.
_PROCESS_PRNG = "LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"
# `shutil` does without this function where it is absent, but Wine has one that aborts.
_NO_COPYFILE2 = "import _winapi; del _winapi.CopyFile2\n"
# ONNX Runtime uses AMX where the CPU has it. Linux allows that only to a process that has asked.
_ASK_FOR_AMX = b"""
#include <sys/syscall.h>
#include <unistd.h>
enum { ARCH_REQ_XCOMP_PERM = 0x1023, XFEATURE_XTILEDATA = 18 };
__attribute__((constructor)) static void ask(void) {
    syscall(SYS_arch_prctl, ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA);
}
"""


def windows_path(path: Path) -> str:
    return "Z:" + str(path.absolute()).replace("/", "\\")


@contextmanager
def wine_environment(scratch: Path, python: Path) -> Iterator[dict[str, str]]:
    """Yield the environment for `wine`. `python` is the unpacked zip's, and gains one file."""
    prefix, definition, amx = scratch / "wine", scratch / "prng.def", scratch / "amx.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", amx], input=_ASK_FOR_AMX, check=True)
    (python / "Lib/site-packages/wine.pth").write_text(_NO_COPYFILE2)
    environment = os.environ | {
        "WINEPREFIX": str(prefix),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": f"{_NATIVE};{_DISABLED}",
        "LD_PRELOAD": str(amx),
        "LC_ALL": "C.UTF-8",
    }
    try:
        subprocess.run(["wine", "winecfg", "-v", "win10"], env=environment, check=True)
        if not (dll := prefix / "drive_c/windows/system32/bcryptprimitives.dll").exists():
            definition.write_text(_PROCESS_PRNG)
            subprocess.run(["ld", "-m", "i386pep", "--shared", "-e", "0", definition, "-o", dll], check=True)
        yield environment
    finally:
        for flag in ("--kill", "--wait"):  # Only this prefix's processes.
            subprocess.run(["wineserver", flag], env=environment)
