"""Fill a library with synthetic vectors and records that are shaped like a clinic's.

Each patient has 20 frames, from two visits. Its centre is a mix of two real frames of one class, moved as
real patients differ, and its frames scatter as real frames of one patient do. All go through the model's
heads. Every tenth frame has a description of its own. Only the first 1,000 frames have features and pictures.
"""

import json
import os
import random
from datetime import date, timedelta
from pathlib import Path

import numpy as np

import entrep
from entrep.core.files import version_of
from entrep.language.parser import parser_with
from entrep.library.storage.contents import stored_thumbnail
from entrep.library.storage.filing import examination_number
from entrep.model.heads.linear import l2_normalize
from entrep.model.heads.outputs import FrameVectors

A_PATIENT, RANK, AT_ONCE, DAYS = 20, 128, 1000, 365
ONTOLOGY = parser_with().ontology
WORDS = {
    "en": (["mild", "moderate", "severe", ""], ["left", "right", ""], ["", "", "", "no", "suspected"]),
    "vi": (["nhẹ", "vừa", "nặng", ""], ["bên trái", "bên phải", ""], ["", "", "", "không", "nghi"]),
}
REMARKS = "{0} for {1} days", "{0}, review in {1} days", "tái khám sau {1} ngày", "referred by ward {1}, {0}"
COMPLAINTS = "cough", "fever", "itching", "dizziness", "snoring", "headache", "smoker", "diabetic", "swimmer"
FINDINGS = {
    organ: [
        c for c, kind in ONTOLOGY.kind.items() if kind == "findings" and ONTOLOGY.organ(c) in (organ, None)
    ]
    for organ in ("ear", "larynx")
}


class SyntheticFrames:
    """Draws in the real frames' main directions, so that the heads cost one small product."""

    def __init__(self, model: entrep.Model, data: Path, scratch: Path) -> None:
        with entrep.Library.open(scratch / "real", model=model) as real:
            real.add(data)
            snapshot = real._session.snapshot()
            features, self.heads = snapshot.store.features(real.frames()), snapshot.engine.heads
            self.records = [snapshot.store.frame(frame).record for frame in real.frames()]
            self.thumbnails = [stored_thumbnail(snapshot.store, frame) for frame in real.frames()]
        self.original = entrep.read_dataset(data).records[0].path.absolute()  # It stands for every file.
        groups, self.classes = snapshot.columns["patient"].codes, snapshot.columns["wordings"].codes
        self.mean = features.mean(axis=0)
        self.basis = np.linalg.svd(features - self.mean, full_matrices=False)[2][: 3 * RANK]
        self.real = (features - self.mean) @ self.basis.T
        maps = self.heads.image, self.heads.text.frames
        self.maps = [(own(self.basis + self.mean) - own(self.mean), own(self.mean)) for own in maps]
        centres = np.array([self.real[groups == group].mean(axis=0) for group in groups])
        means = np.array([self.real[self.classes == kind].mean(axis=0) for kind in self.classes])
        self.within, self.between = (self._spread(x) for x in (self.real - centres, centres - means))

    @staticmethod
    def _spread(x: np.ndarray) -> np.ndarray:
        _, sizes, directions = np.linalg.svd(x, full_matrices=False)
        return (sizes[:RANK, None] * directions[:RANK] / len(x) ** 0.5).astype(np.float32)

    def draw(self, patients: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return the frames in the basis, and the real frame that each patient takes after."""
        first = rng.integers(len(self.real), size=patients)
        second = [rng.choice(np.flatnonzero(self.classes == self.classes[row])) for row in first]
        share = rng.random((patients, 1), np.float32)
        centres = share * self.real[first] + (1 - share) * self.real[second]
        centres += 0.5 * rng.standard_normal((patients, RANK), np.float32) @ self.between
        noise = rng.standard_normal((patients * A_PATIENT, RANK), np.float32) @ self.within
        return np.repeat(centres, A_PATIENT, axis=0) + noise, first

    def vectors(self, drawn: np.ndarray) -> FrameVectors:
        image, text = (l2_normalize(drawn @ weight + bias) for weight, bias in self.maps)
        return FrameVectors(image, text, self.heads.outputs(drawn @ self.basis + self.mean))


def description(real: dict[str, str], rng: random.Random) -> str:
    """The real frame's description, up to two more findings of its organ, and a remark."""
    language, findings = rng.choice([*WORDS]), FINDINGS["ear" if "ear" in real["region"] else "larynx"]
    parts = [real["description_en" if language == "en" else "description"]]
    for concept in rng.sample(findings, rng.randrange(3)):
        (grade, side, certainty), name = map(rng.choice, WORDS[language]), ONTOLOGY.name(concept, language)
        words = (certainty, grade, side, name) if language == "en" else (certainty, name, grade, side)
        parts.append(" ".join(filter(None, words)))
    return "; ".join([*parts, rng.choice(REMARKS).format(rng.choice(COMPLAINTS), rng.randrange(1, 300))])


def _records(real: dict[str, str], patient: int, said: set[str]) -> list[dict[str, str]]:
    rng, records = random.Random(patient), []
    for _ in range(2):
        day = date(2024, 1, 1) + timedelta(rng.randrange(DAYS))
        visit = {"group": f"p{patient}", "device": f"camera {rng.randrange(10)}", "date": day.isoformat()}
        while (text := description(real, rng)) in said:
            continue
        said.add(text)
        records += [visit | {"description": text}, *[visit] * (A_PATIENT // 2 - 1)]
    return records


def fill(library: entrep.Library, frames: SyntheticFrames, count: int) -> None:
    store, rng, said = library._session.store, np.random.default_rng(0), set[str]()
    with store.writing() as db:
        for start in range(0, count, AT_ONCE):
            drawn, after = frames.draw(AT_ONCE // A_PATIENT, rng)
            ids, patients = range(start + 1, start + AT_ONCE + 1), enumerate(after, start // A_PATIENT)
            records = [record for n, row in patients for record in _records(frames.records[row], n, said)]
            visits = {key: examination_number(db, *key) for key in {(r["group"], r["date"]) for r in records}}
            db.executemany("INSERT INTO contents VALUES (?, ?, NULL)", ((n, f"{n:064}") for n in ids))
            files = ((os.fsencode(frames.original), n, version_of(frames.original)) for n in ids)
            db.executemany("INSERT INTO files VALUES (?, ?, '', ?, '', 0, NULL)", files)
            rows = (
                (n, n, json.dumps(r), visits[r["group"], r["date"]])
                for n, r in zip(ids, records, strict=True)
            )
            db.executemany("INSERT INTO frames (id, content, record, examination) VALUES (?, ?, ?, ?)", rows)
            blobs = (map(np.ndarray.tobytes, array) for array in frames.vectors(drawn).arrays())
            db.executemany("INSERT INTO vectors VALUES (?, NULL, ?, ?, ?)", zip(ids, *blobs, strict=True))
            if not start:
                features = map(np.ndarray.tobytes, drawn @ frames.basis + frames.mean)
                db.executemany("INSERT INTO features VALUES (?, ?, NULL)", zip(ids, features, strict=True))
                pictures = (frames.thumbnails[row] for row in np.repeat(after, A_PATIENT))
                db.executemany("INSERT INTO thumbnails VALUES (?, ?)", zip(ids, pictures, strict=True))
        store.advance("revision")


def synthetic_library(model: entrep.Model, frames: SyntheticFrames, scratch: Path, count: int) -> Path:
    """It is made once, and left as an import would leave it."""
    with entrep.Library.open(folder := scratch / str(count), model=model) as library:
        if not len(library):
            fill(library, frames, count)
        library._session.make_indexes()
    return folder
