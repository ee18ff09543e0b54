"""Fit each head that the dataset has labels for, and say which are left out."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from threadpoolctl import threadpool_limits

from entrep.core.progress import note
from entrep.data.dataset import Dataset
from entrep.data.groups import members_by_key
from entrep.heads.bundle import Heads
from entrep.heads.classifier import Classifier, fit_classifier
from entrep.heads.linear import Linear, unit
from entrep.heads.retrieval import fit_retrieval
from entrep.heads.text_space import TextSpace, fit_text_space

Figures = dict[str, float]
# One statement about a frame, in each language that it was written in. The first gives its meaning.
Wordings = tuple[str, ...]


def captions(data: Dataset) -> list[list[Wordings]]:
    """Return each frame's descriptions and queries, or its class's prompts if it has none."""
    queries = defaultdict(list)
    for text, frames in data.text_pairs.items():
        for frame in frames:
            queries[frame].append(text)
    prompts = {
        c.name: c.prompts or (c.name.replace("-", " ").replace("_", " "),) for c in data.labels.classes
    }
    found = []
    for record in data.records:
        own = [record.descriptions] if record.descriptions else []
        own += [(text,) for text in queries[record.path] if text not in record.descriptions]
        found.append(own or ([prompts[record.region]] if record.region else []))
    return found


def has_text(data: Dataset) -> bool:
    return len({frozenset(wordings[0].casefold() for wordings in own) for own in captions(data) if own}) > 1


def _classifier(
    name: str, labels: Sequence[str | None], features: np.ndarray, folds: np.ndarray
) -> tuple[Classifier | None, Figures]:
    known = [label for label in labels if label]
    if len(set(known)) < 2:
        note(
            f"No {name} head: "
            + (f'every labelled frame is "{known[0]}".' if known else f"no frame has a {name}.")
        )
        return None, {}
    rows = np.array([bool(label) for label in labels])
    head, figures = fit_classifier(features[rows], known, folds[rows])
    if not head.calibrated:
        note(f"The {name} head gives no probabilities: there are too few frames or groups to calibrate it.")
    return head, figures


def _image(data: Dataset, features: np.ndarray, folds: np.ndarray) -> tuple[Linear | None, Figures]:
    row = {record.path: index for index, record in enumerate(data.records)}
    pairs = [(row[query], row[other]) for query, partners in data.image_pairs.items() for other in partners]
    # One patient's ear and nose are not views of one site, so the class is part of the key.
    sites = members_by_key(record.group and (record.group, record.region) for record in data.records)
    views = [link for members in sites.values() for link in pairwise(members)]
    if not pairs and not views:
        note("No image head: there are no image pairs or groups. Frames are compared by their features.")
        return None, {}
    return fit_retrieval(features, np.array(pairs + views), np.array(pairs or views), folds)


def _text(
    data: Dataset,
    features: np.ndarray,
    folds: np.ndarray,
    encode: Callable[[Sequence[str]], np.ndarray] | None,
) -> tuple[TextSpace | None, Figures]:
    if encode is None:
        note("No text head: there are not two different descriptions or classes.")
        return None, {}
    if not any(data.text_pairs.values()) and not any(record.descriptions for record in data.records):
        note("No frame has a description, so the text head learns only the classes' names.")
    found = captions(data)
    statements = sorted({wordings for own in found for wordings in own})
    texts = sorted({text for wordings in statements for text in wordings})
    vector = dict(zip(texts, encode(texts), strict=True))
    rows = np.array([bool(own) for own in found])
    targets = unit(
        np.array([np.mean([vector[wordings[0]] for wordings in own], axis=0) for own in found if own])
    )
    said = np.array([(vector[text], vector[wordings[0]]) for wordings in statements for text in wordings])
    return fit_text_space(features[rows], targets, said[:, 0], said[:, 1], folds[rows])


# On matrices this small, NumPy's and SciPy's thread pools only get in each other's way.
@threadpool_limits.wrap(limits=1, user_api="blas")
def fit_heads(
    data: Dataset,
    features: np.ndarray,
    folds: np.ndarray,
    encode: Callable[[Sequence[str]], np.ndarray] | None,
) -> tuple[Heads, dict[str, Figures]]:
    """Return the heads, and each one's figures from cross-validation over `folds`."""
    figures: dict[str, Figures] = {}
    region, figures["region"] = _classifier("region", [r.region for r in data.records], features, folds)
    kind, figures["type"] = _classifier("type", [r.type for r in data.records], features, folds)
    image, figures["image"] = _image(data, features, folds)
    text, figures["text"] = _text(data, features, folds, encode)
    typed = sorted({record.region for record in data.records if record.region and record.type})
    heads = Heads(region, kind, tuple(typed) if region and kind else (), image, text)
    return heads, {name: values for name, values in figures.items() if values}
