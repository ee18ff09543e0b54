"""Index and search a frame, a video and a DICOM file, as a clinic's install without extras would."""

import importlib.util
import sys
import tempfile
from pathlib import Path

from PIL import Image

import entrep

TESTS = Path(__file__).parents[1] / "tests"
RELEASE = TESTS / "released" / "0.1.0"
sys.path.append(str(TESTS))

import media  # noqa: E402

assert importlib.util.find_spec("torch") is None, "This check is for an install without torch."
with tempfile.TemporaryDirectory() as scratch:
    capture, query = Path(scratch, "capture"), RELEASE / "frames" / "throat.png"
    ear, nose = (Image.open(RELEASE / "frames" / f"{name}-left.png") for name in ("ear", "nose"))
    media.write_dicom(capture / "still.dcm", [ear], "jpeg")
    media.write_video(capture / "exam.mp4", media.exam(ear, nose))
    nose.save(capture / "frame.png")
    with entrep.Library.open(Path(scratch, "library"), model=RELEASE / "model") as library:
        added = library.add(capture)
        assert (added.added, added.skipped) == (4, []), added
        assert {hit.path.name for hit in library.similar(query)} == {"still.dcm", "exam.mp4", "frame.png"}
        assert library.search("tai trái") and not library.check().problems
print(f"Python {sys.version.split()[0]} indexes and searches a frame, a video and a DICOM file.")
