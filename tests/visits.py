"""A small library whose model's answers a test sets, so that each case is certain."""

import io

import numpy as np
from PIL import Image, ImageFilter

from entrep.library.storage.store import blob


def picture(seed, blur=0.0, light=1.0):
    """A PNG with detail at every scale, unlike that of any other seed."""
    rng, image = np.random.default_rng(seed), np.zeros((96, 96, 3))
    for side in (6, 24, 96):
        layer = Image.fromarray(rng.integers(0, 256, (side, side, 3), np.uint8)).resize((96, 96))
        image += np.asarray(layer) / 3
    content = io.BytesIO()
    blurred = Image.fromarray(np.uint8(light * (60 + 0.7 * image))).filter(ImageFilter.GaussianBlur(blur))
    blurred.save(content, "PNG")
    return content.getvalue()


def make_model_say(library, answers):
    """`answers` maps frames to their regions' probabilities, or to a region that is 99% sure."""
    store, head = library._session.store, library._session.engine().heads.region
    with store.writing():
        for frame, answer in answers.items():
            given = {answer: 0.99} if isinstance(answer, str) else answer
            rest = (1 - sum(given.values())) / (len(head.classes) - len(given))
            evidence = np.frombuffer(
                store.value("SELECT evidence FROM vectors WHERE frame = ?", frame), "<f4"
            )
            evidence = np.r_[[given.get(name, rest) for name in head.classes], evidence[len(head.classes) :]]
            store.run("UPDATE vectors SET flag = NULL, evidence = ? WHERE frame = ?", blob(evidence), frame)
        store.advance("epoch")


def problems(library):
    """What a check finds, but for the answers that a test has set."""
    return [problem for problem in library.check().problems if "vectors" not in problem]


def numbers(library):
    """Return the stills' numbers by their files' stems."""
    query = "SELECT name, frames.id FROM files JOIN frames USING (content)"
    return {name.rpartition(".")[0]: frame for name, frame in library._session.store.rows(query)}


# Two visits of one patient, and one of another. What the table leaves out, the model guesses.
TABLE = """Path,Patient,Date,Class,DescriptionEN,Description
old-right.png,BN-Đức 01,2024-01-31,ear-right,right eardrum perforation,thủng màng nhĩ phải
old-left.png,BN-Đức 01,2024-01-31,ear-left,,ráy tai
right.png,BN-Đức 01,2024-03-12,,,
right-soft.png,BN-Đức 01,2024-03-12,,,
left.png,BN-Đức 01,2024-03-12,ear-left,earwax,ráy tai
nose.png,BN-Đức 01,2024-03-12,,,
other.png,BN-02,2024-03-12,throat,normal throat,họng bình thường
"""
ANSWERS = {
    **dict.fromkeys(("old-right", "right", "right-soft"), "ear-right"),
    **dict.fromkeys(("old-left", "left"), "ear-left"),
    "nose": {"nose-left": 0.53, "nose-right": 0.45},
    "other": "throat",
}
PATIENT = "BN-Đức 01"


def fill(library, lay):
    files = {f"{name}.png": picture(seed, blur="soft" in name) for seed, name in enumerate(ANSWERS)}
    library.add(lay(files | {"table.csv": TABLE}))
    frames = numbers(library)
    make_model_say(library, {frames[name]: answer for name, answer in ANSWERS.items()})
    return frames
