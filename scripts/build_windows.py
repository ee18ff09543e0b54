"""Build one zip for Windows, with Python, entrep, its wheels and a base model. See docs/windows.md.

python scripts/build_windows.py BASE_MODEL [--out dist/entrep-windows.zip]
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from windows_licences import conda_components, licence_files, weight_components, wheel_components

from entrep.core.atomic import atomic_file
from entrep.core.errors import EntrepError
from entrep.model.manifest import CARD, MANIFEST, read_manifest

REPOSITORY = Path(__file__).resolve().parents[1]
# The newest for which pyjpegls has a wheel, so that the zip reads JPEG-LS.
PYTHON = "3.13"
LAUNCHER = r"""@echo off
if not exist "%~dp0python\pythonw.exe" (
    echo Unpack the whole zip first: right-click it, and choose Extract All.
    pause
    exit /b 1
)
start "" "%~dp0python\pythonw.exe" -m entrep app --base-model "%~dp0base-model" %*
"""
# With this file, Python ignores the registry, the environment and any other Python on the PC.
SEARCH_PATH = "Lib\nDLLs\nimport site\n"
# conda-forge's packages of which the zip takes nothing.
UNUSED_PACKAGES = {"ca-certificates", "pip", "python_abi", "tk", "tzdata", "vc"}
_UNUSED_PYTHON = "__pycache__", "ensurepip", "idlelib", "site-packages", "test", "tkinter", "turtledemo"
_UNUSED_BINARIES = "_test*", "_tkinter*", "tcl*", "tk*", "zlib1.dll", "*.pdb"
# What uv writes about this machine.
_INSTALL_RECORDS = "bin", "Scripts", ".lock", "*.dist-info/direct_url.json", "*.dist-info/uv_*.json"


def install_python(prefix: Path) -> None:
    if not shutil.which("micromamba"):
        raise EntrepError("micromamba is not on PATH. It fetches Python for Windows from conda-forge.")
    channel = "--override-channels", "--channel", "conda-forge", "--platform", "win-64"
    subprocess.run(["micromamba", "create", "-qy", "-p", prefix, *channel, f"python={PYTHON}"], check=True)


def install_wheels(target: Path) -> None:
    platform = "--python-platform", "x86_64-pc-windows-msvc", "--python-version", PYTHON
    uv = sys.executable, "-m", "uv", "pip", "install", "-q", "--python", sys.executable
    wheels_only = "--only-binary", ":all:", "--no-binary", "entrep", "--reinstall-package", "entrep"
    subprocess.run([*uv, *platform, *wheels_only, "--target", target, REPOSITORY], check=True)


def _files_in(folder: Path) -> Iterator[tuple[str, Path]]:
    return ((file.relative_to(folder).as_posix(), file) for file in folder.rglob("*") if file.is_file())


def python_files(prefix: Path) -> dict[str, Path]:
    """conda finds `Library/bin` only in an activated environment, so its DLLs go beside python.exe."""
    beside = [*prefix.glob("Library/bin/*.dll"), *prefix.glob("*.dll"), *prefix.glob("*.exe")]
    binaries = {file.name: file for file in beside} | {f"DLLs/{f.name}": f for f in prefix.glob("DLLs/*")}
    return {name: file for name, file in binaries.items() if not any(map(file.match, _UNUSED_BINARIES))} | {
        f"Lib/{name}": file
        for name, file in _files_in(prefix / "Lib")
        if set(name.split("/")).isdisjoint(_UNUSED_PYTHON)
    }


def wheel_files(target: Path) -> dict[str, Path]:
    records = {path for pattern in _INSTALL_RECORDS for path in target.glob(pattern)}
    return {name: file for name, file in _files_in(target) if records.isdisjoint((file, file.parent))}


def model_files(model: Path) -> dict[str, Path]:
    """Only the model itself is taken, whatever else lies in its folder."""
    names = [MANIFEST, *read_manifest(model).files, *[CARD] * (model / CARD).is_file()]
    return {name: model / name for name in names}


def write_zip(out: Path, members: dict[str, Path | bytes], private: Sequence[Path]) -> None:
    """Refuse a file that names one of the `private` folders of this machine."""
    with atomic_file(out) as partial, zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, source in sorted(members.items()):
            content = source.read_bytes() if isinstance(source, Path) else source
            if leaked := [folder for folder in private if bytes(folder) in content]:
                raise EntrepError(f"{name}: names {leaked[0]}, a folder of this machine.")
            archive.writestr(name, content, compresslevel=3)


def build(model: Path, out: Path) -> None:
    members: dict[str, Path | bytes] = {f"base-model/{n}": file for n, file in model_files(model).items()}
    with tempfile.TemporaryDirectory() as scratch:
        prefix, wheels = Path(scratch, "python"), Path(scratch, "wheels")
        install_python(prefix)
        install_wheels(wheels)
        members |= {f"python/{name}": file for name, file in python_files(prefix).items()}
        members |= {f"python/Lib/site-packages/{name}": file for name, file in wheel_files(wheels).items()}
        members[f"python/python{PYTHON.replace('.', '')}._pth"] = SEARCH_PATH.encode()
        members["entrep.cmd"] = LAUNCHER.replace("\n", "\r\n").encode()
        members |= licence_files(
            {
                "Model weights": [*weight_components(model)],
                "Python, from conda-forge": [*conda_components(prefix, UNUSED_PACKAGES)],
                "Wheels": [*wheel_components(wheels)],
            }
        )
        write_zip(out, members, [Path(scratch), REPOSITORY])
    print(f"Built {out}: {len(members):,} files, {out.stat().st_size / 10**6:,.0f} MB.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Build entrep's zip for Windows.")
    parser.add_argument("base_model", type=Path, help="A folder from `entrep base-model`.")
    parser.add_argument("--out", type=Path, default=Path("dist", "entrep-windows.zip"))
    arguments = parser.parse_args()
    try:
        build(arguments.base_model, arguments.out)
    except (EntrepError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
