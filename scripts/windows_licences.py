"""List the licences of what the Windows zip holds, from each package's own metadata."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.metadata import Distribution, distributions
from pathlib import Path

from entrep.model.manifest import read_manifest

LIST, TEXTS = "LICENCES.txt", "licences"
_LICENCE_FILE = re.compile(r"(licen[cs]es?|copying|notice|thirdpartynotices)([-_.].*)?", re.IGNORECASE)
# delvewheel adds a hash to the name of each library that it bundles.
_DELVEWHEEL_HASH = re.compile(r"-[0-9a-f]{32}")
_GPL_3 = re.compile(rb"GNU GENERAL PUBLIC LICENSE\s+Version 3")
_NOT_STATED = "not stated"
_PREFACE = """\
The licences of what this folder holds
======================================

Each entry is from the package's own metadata. The folder "{texts}" has the texts that came with it.
A wheel's licence may not cover the libraries that it bundles, so those are named below it.

PyAV's wheel (av) bundles FFmpeg, which is under the LGPL, with the x264 and x265 encoders, which are
under the GPL, version 2 or later. entrep uses x264 to make videos that a browser can play. Whoever
passes this folder on must meet the GPL's terms, which include offering the source. The sources and
build scripts are listed at https://github.com/PyAV-Org/pyav-ffmpeg.
The text of the GPL, version 3, is part of {gpl}.

pi-heif's wheel bundles libheif and libde265, under the LGPL. NumPy's, SciPy's and faiss's bundle
OpenBLAS. Pillow's and ONNX Runtime's texts name the libraries that are compiled into them.
"""


@dataclass(frozen=True)
class Component:
    """`texts` holds its licence files by name, and `bundled` names the DLLs in its wheel."""

    name: str
    version: str
    licence: str
    source: str | None = None
    texts: dict[str, bytes] = field(default_factory=dict)
    bundled: list[str] = field(default_factory=list)

    def lines(self) -> Iterator[str]:
        yield f"{self.name} {self.version}".strip() + f": {self.licence}"
        if self.source:
            yield f"    From: {self.source}"
        yield f"    Texts: {TEXTS}/{self.name}" if self.texts else "    It came with no licence text."
        if self.bundled:
            yield f"    Bundles: {', '.join(self.bundled)}"


def conda_components(prefix: Path, left_out: set[str]) -> Iterator[Component]:
    for path in sorted((prefix / "conda-meta").glob("*.json")):
        record = json.loads(path.read_bytes())
        if record["name"] not in left_out:
            folder = Path(record["extracted_package_dir"], "info", "licenses")
            files = (file for file in folder.rglob("*") if file.is_file())
            texts = {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}
            yield Component(record["name"], record["version"], record["license"], texts=texts)


def _stated_licence(wheel: Distribution) -> str:
    """The old `License` field may hold a whole text, so classifiers come before it."""
    classifiers = wheel.metadata.get_all("Classifier") or ()
    named = [line.rpartition(" :: ")[2] for line in classifiers if line.startswith("License ::")]
    free_text = (wheel.metadata.get("License") or "").strip().partition("\n")[0]
    return wheel.metadata.get("License-Expression") or ", ".join(named) or free_text or _NOT_STATED


def wheel_components(site_packages: Path) -> Iterator[Component]:
    for wheel in sorted(distributions(path=[str(site_packages)]), key=lambda wheel: wheel.name.lower()):
        files = wheel.files or []
        texts = {
            re.sub(r"^[^/]+/(licenses/)?", "", file.as_posix()): file.read_binary()
            for file in files
            if (file.parts[0].endswith(".dist-info") and file.parts[1] == "licenses")
            or (_LICENCE_FILE.fullmatch(file.name) and file.suffix not in (".py", ".pyi"))
        }
        bundled = sorted(_DELVEWHEEL_HASH.sub("", file.stem) for file in files if file.suffix == ".dll")
        source = f"https://pypi.org/project/{wheel.name}/{wheel.version}/" if wheel.name != "entrep" else None
        yield Component(wheel.name, wheel.version, _stated_licence(wheel), source, texts, bundled)


def weight_components(model: Path) -> Iterator[Component]:
    manifest = read_manifest(model)
    origins = [*(encoder.origin for encoder in manifest.image_encoders), manifest.text_encoder]
    for origin in {origin.name: origin for origin in origins if origin}.values():
        source = origin.revision and f"https://huggingface.co/{origin.name}/tree/{origin.revision}"
        yield Component(origin.name, "", origin.licence or _NOT_STATED, source)


def licence_files(sections: dict[str, list[Component]]) -> dict[str, bytes]:
    """Return the list and the texts, by their names in the zip."""
    texts = {
        f"{TEXTS}/{component.name}/{name}": text
        for components in sections.values()
        for component in components
        for name, text in component.texts.items()
    }
    gpl = next((name for name, text in texts.items() if _GPL_3.search(text)), None)
    if gpl is None:
        raise SystemExit("error: no package brings the text of the GPL, which must go with x264.")
    lines = _PREFACE.format(texts=TEXTS, gpl=gpl).splitlines()
    for heading, components in sections.items():
        lines += ["", heading, "-" * len(heading), *(line for each in components for line in each.lines())]
    return {LIST: "\r\n".join([*lines, ""]).encode(), **texts}
