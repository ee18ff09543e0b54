"""The zip's contents, from a made-up conda prefix and wheels. scripts/check_windows.py runs the real one."""

import importlib
import json
import zipfile
from pathlib import Path

import pytest
from tiny_model import TINY_MODEL

from entrep import EntrepError
from entrep.model.manifest import read_manifest


@pytest.fixture
def build(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts")
    script = importlib.import_module("build_windows")

    def write(root, files):
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text.replace("SCRATCH", str(root.parent)))

    def run(module_text=""):
        write(tmp_path / "cache", {"info/licenses/LICENSE": "Python's terms"})
        record = {"name": "python", "version": "3.13.1", "license": "Python-2.0"}
        python = dict.fromkeys(("pythonw.exe", "Library/bin/sqlite3.dll", "Lib/os.py"), "") | {
            "DLLs/_tkinter.pyd": "SCRATCH",
            "conda-meta/python.json": json.dumps(record | {"extracted_package_dir": str(tmp_path / "cache")}),
        }
        wheel = {
            "av/__init__.py": module_text,
            f"av.libs/libx264-165-{'a' * 32}.dll": "",
            "bin/pyav": "#!SCRATCH/python",
            "av-1.dist-info/direct_url.json": "SCRATCH",
            "av-1.dist-info/licenses/GPL.txt": "GNU GENERAL PUBLIC LICENSE\n Version 3",
            "av-1.dist-info/METADATA": "Name: av\nVersion: 1\nLicense-Expression: BSD-3-Clause\n",
        }
        wheel["av-1.dist-info/RECORD"] = "\n".join(wheel)
        monkeypatch.setattr(script, "install_python", lambda prefix: write(prefix, python))
        monkeypatch.setattr(script, "install_wheels", lambda target: write(target, wheel))
        script.build(TINY_MODEL, tmp_path / "out.zip")
        with zipfile.ZipFile(tmp_path / "out.zip") as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    return run


def test_the_zip_holds_python_the_wheels_the_model_and_their_licences(build):
    files = build()
    assert {"python/sqlite3.dll", "python/Lib/site-packages/av/__init__.py", "entrep.cmd"} < files.keys()
    assert files["base-model/image.onnx"] == (TINY_MODEL / "image.onnx").read_bytes()
    assert files["licences/python/LICENSE"] == b"Python's terms"
    listed, weights = files["LICENCES.txt"].decode(), read_manifest(TINY_MODEL).image_encoders[0].origin
    for line in ("python 3.13.1: Python-2.0", "av 1: BSD-3-Clause", "Bundles: libx264-165\r", weights.name):
        assert line in listed


def test_a_file_that_names_a_folder_of_this_machine_stops_the_build(build, tmp_path):
    with pytest.raises(EntrepError, match=r"av/__init__\.py: names .* a folder of this machine"):
        build("HOME = 'SCRATCH'")
    assert not (tmp_path / "out.zip").exists()
