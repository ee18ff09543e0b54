"""Fit each head that the dataset has labels for, and say which are left out."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from importlib import import_module
from itertools import pairwise

import numpy as np
from threadpoolctl import threadpool_limits

from entrep.core.progress import note
from entrep.data.dataset import Dataset
from entrep.data.groups import Survey, members_by_key
from entrep.heads.bundle import Heads
from entrep.heads.classifier import Candidate, Classifier, elect
from entrep.heads.linear import Linear, unit
from entrep.heads.novelty import fit_novelty
from entrep.heads.retrieval import fit_retrieval
from entrep.heads.text_space import TextSpace, fit_text_space
from entrep.imaging.decode import read_frame
from entrep.imaging.field_of_view import field_of_view
from entrep.imaging.quality import limits_for, measure
from entrep.scoring.uncertainty import calibration_error
from entrep.training.cache import CACHE_VERSION, cached_vectors
from entrep.training.members import Trained
from entrep.training.tasks import Task, Tasks

Figures = dict[str, float]
# One statement about a frame, in each language that it was written in. The first gives its meaning.
Wordings = tuple[str, ...]


def one_blas_thread() -> threadpool_limits:
    """On matrices as small as the heads', NumPy's and SciPy's threads only get in each other's way."""
    import_module("scipy.optimize")  # Its BLAS must be loaded to be limited.
    return threadpool_limits({"libscipy_openblas": 1})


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


def vote(
    name: str, task: Task, members: Sequence[Trained], folds: np.ndarray
) -> tuple[Classifier, np.ndarray | None]:
    """Join the members' heads. Also return the labelled frames' out-of-fold log-probabilities."""
    candidates, start = [], 0
    for member in members:
        heads = []
        for view in member.views:
            heads.append((start, view.heads[name]))
            start += view.graph.info.width
        candidates.append(Candidate(heads, member.out_of_fold[name][:, task.labelled]))
    return elect(task.classes, candidates, task.labels, folds[task.labelled])


def _classifier(
    name: str, task: Task, members: Sequence[Trained], folds: np.ndarray
) -> tuple[Classifier, Figures]:
    head, logs = vote(name, task, members, folds)
    if logs is None:
        note(f"The {name} head gives no probabilities: there are too few frames or groups to calibrate it.")
        return head, {}
    right = logs.argmax(axis=1) == task.labels
    error = calibration_error(np.exp(logs.max(axis=1)).tolist(), right.tolist())
    return head, {"accuracy": float(right.mean()), "calibration_error": error}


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


def _quality_limits(found: Survey) -> tuple[float, ...]:
    def measure_row(row: int) -> np.ndarray:
        image = read_frame(found.data.records[row].path)
        return measure(image, field_of_view(image))

    return limits_for(
        cached_vectors(f"quality {CACHE_VERSION}", found.digests, lambda: measure_row, "Measuring frames")
    )


def fit_heads(
    found: Survey,
    tasks: Tasks,
    members: Sequence[Trained],
    folds: np.ndarray,
    encode: Callable[[Sequence[str]], np.ndarray] | None,
    first_is_frozen: bool,
) -> tuple[Heads, dict[str, Figures]]:
    """Return the heads, and each one's figures from cross-validation over `folds`."""
    data = found.data
    figures: dict[str, Figures] = {}
    classifiers: dict[str, Classifier] = {}
    for name, task in tasks.heads.items():
        classifiers[name], figures[name] = _classifier(name, task, members, folds)
    # The heads learn from the int8 graph's features, since those are what they will be given.
    features = members[0].views[0].graph.features(found)
    image, image_figures = _image(data, features, folds)
    text, text_figures = _text(data, features, folds, encode)
    novelty = None
    # A fine-tuned encoder has seen every fold, so nothing can be validated on its features.
    if first_is_frozen:
        figures |= {"image": image_figures, "text": text_figures}
        novelty = fit_novelty(features, folds)
    if novelty is None:
        note("Unfamiliar pictures will not be flagged: that needs a frozen encoder and 20 frames in groups.")
    typed = {
        record.region for record in data.records if record.region and record.type and len(classifiers) == 2
    }
    region, kind = classifiers.get("region"), classifiers.get("type")
    heads = Heads(
        features.shape[1], _quality_limits(found), region, kind, tuple(sorted(typed)), image, text, novelty
    )
    return heads, {name: values for name, values in figures.items() if values}
