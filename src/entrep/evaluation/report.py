"""The page that `entrep evaluate --report` writes."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import astuple
from pathlib import Path

import numpy as np

from entrep.core.files import read_bytes
from entrep.core.parallel import cores
from entrep.core.records import Record
from entrep.data.dataset import Dataset
from entrep.data.scan import members_by_key
from entrep.evaluation.detection import Detection
from entrep.evaluation.pages import write_page
from entrep.model.engine import Engine, Prediction
from entrep.model.training_facts import HELD_OUT_DEVICE
from entrep.scoring.bootstrap import bootstrap_class_scores, bootstrap_means, percentile_intervals
from entrep.scoring.curves import OperatingPoint, accuracy_by_coverage, roc_auc
from entrep.scoring.judge import Scores
from entrep.scoring.metrics import Gains, Rankings, Relevant, class_scores, first_relevant, query_scores
from entrep.scoring.uncertainty import bootstrap, reliability

Figure = tuple[str, float, float, float]
Track = tuple[Relevant, Rankings, Gains]

_MISTAKES = 24
_TIMED_FRAMES = 10
_COVERAGES = (1.0, 0.9, 0.75, 0.5, 0.25)
_WORST_QUERIES, _MAX_HITS = 5, 4
_RANK_FIGURES = {f"recall_at_{k}": f"Recall@{k}" for k in (1, 5, 10)}
_RANK_FIGURES |= {"mrr": "MRR", "map": "mAP", "ndcg": "nDCG@10"}
IMAGE_TRACK, TEXT_TRACK = "Image to image", "Text to image"


def _with_intervals(names: Sequence[str], values: Sequence[float], draws: np.ndarray) -> list[Figure]:
    return [(n, v, *ends) for n, v, ends in zip(names, values, percentile_intervals(draws), strict=True)]


def _class_figures(truth: Mapping[str, str], answers: list[str | None], groups: list[int]) -> list[Figure]:
    given = {frame: answer for frame, answer in zip(truth, answers, strict=True) if answer}
    draws = bootstrap_class_scores([*truth.values()], [answer or "" for answer in answers], groups)
    names = ("Accuracy", "Precision", "Recall", "F1")
    return _with_intervals(names, astuple(class_scores(truth, given))[:4], draws)


def _auc_interval(task: Detection, group_of: Mapping[str, int]) -> list[float] | None:
    """Where the positives or the negatives are all of one group, draws say nothing of other patients."""
    groups = np.array([group_of[frame] for frame in task.frames])
    positive, probabilities = task.positive, task.probabilities
    if probabilities is None or min(len(set(groups[positive])), len(set(groups[~positive]))) < 2:
        return None
    return [*bootstrap(lambda draw: [roc_auc(positive[draw], probabilities[draw])], groups.tolist())[0]]


def _coverage_rows(curve: Sequence[OperatingPoint]) -> list[OperatingPoint]:
    if not curve:
        return []
    points = (next((p for p in curve if p.coverage >= share), curve[-1]) for share in _COVERAGES)
    return list(dict.fromkeys(points))


def _track(track: Track, by_image: bool, group_of: Mapping[str, int], paths: dict[str, Path]) -> object:
    """Return a retrieval track's figures, and its worst queries with the frames to show."""
    truth, rankings, _ = track
    per_query = np.array([[row[name] for name in _RANK_FIGURES] for row in query_scores(*track)])
    groups = [group_of[query] if by_image else number for number, query in enumerate(truth)]
    draws = bootstrap_means(per_query, groups)
    order = sorted(zip(per_query[:, [*_RANK_FIGURES].index("map")].tolist(), truth, strict=True))
    worst = [
        {
            "query": query,
            "frame": paths.get(query) if by_image else None,
            "rank": first_relevant(truth[query], rankings.get(query, ())),
            "precision": precision,
            "hits": [(paths[name], name in truth[query]) for name in rankings.get(query, ())[:_MAX_HITS]],
            "wanted": next((paths[name] for name in sorted(truth[query]) if name in paths), None),
        }
        for precision, query in order[:_WORST_QUERIES]
        if precision < 1
    ]
    return len(truth), _with_intervals([*_RANK_FIGURES.values()], per_query.mean(axis=0), draws), worst


def _per_class(classes: Sequence[str], counts: Counter[tuple[str, str | None]]) -> list[tuple[object, ...]]:
    rows: list[tuple[object, ...]] = []
    for name in classes:
        correct, predicted = counts[name, name], sum(n for (_, answer), n in counts.items() if answer == name)
        if support := sum(n for (truth, _), n in counts.items() if truth == name):
            f1 = 2 * correct / (support + predicted)
            rows.append((name, support, correct / max(predicted, 1), correct / support, f1))
    return rows


def _latency(engine: Engine, records: Sequence[Record]) -> float:
    seconds = []
    for record in records[:_TIMED_FRAMES]:
        start = time.perf_counter()
        engine.predict(record.path, engine.encode_bytes(read_bytes(record.path), record.path))
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds))


def write_report(
    path: Path,
    engine: Engine,
    data: Dataset,
    group_of: Mapping[str, int],
    scores: Scores,
    labels: Mapping[str, Mapping[str, str]],
    predictions: Mapping[str, Prediction],
    retrieval: Mapping[str, Track],
    detections: Mapping[str, Detection],
) -> None:
    """`labels` holds the true "region" and "type" by frame name, for those of the two that were scored."""
    unreadable = {file.path for file in scores.skipped}
    readable = [record for record in data.records if record.path not in unreadable]

    def answers(head: str) -> list[str | None]:
        return [getattr(predictions[n], head) if n in predictions else None for n in labels.get(head, {})]

    tasks = {}
    for head, truth in labels.items():
        groups = [group_of[name] for name in truth]
        tasks[head.capitalize()] = len(truth), _class_figures(truth, answers(head), groups)
    paths = {record.name: record.path for record in readable}
    tracks = {name: _track(track, name == IMAGE_TRACK, group_of, paths) for name, track in retrieval.items()}

    regions = labels.get("region", {})
    pairs = list(zip(regions.values(), answers("region"), strict=True))
    counts = Counter(pairs)
    seen = {name for pair in pairs for name in pair if name}
    classes = [name for name in dict.fromkeys((*engine.manifest.labels.names, *sorted(seen))) if name in seen]
    device_of = {record.name: record.device or "(not stated)" for record in data.records}
    devices = [
        (device, len(members), np.mean([pairs[index][0] == pairs[index][1] for index in members]))
        for device, members in members_by_key(device_of[name] for name in regions).items()
    ]
    labelled = [(name, truth, predictions[name]) for name, truth in regions.items() if name in predictions]
    outcomes = [(p.probability, p.region == truth) for _, truth, p in labelled if p.probability is not None]
    mistakes = sorted((m for m in labelled if m[2].region != m[1]), key=lambda m: -(m[2].probability or 0))
    confidences, right = [p for p, _ in outcomes], [correct for _, correct in outcomes]
    curve = accuracy_by_coverage(confidences, right, len(regions)) if outcomes else []
    held_out_devices = {
        key.removeprefix(HELD_OUT_DEVICE): figures
        for key, figures in engine.manifest.validation.items()
        if key.startswith(HELD_OUT_DEVICE)
    }
    write_page(
        path,
        "evaluation.html",
        manifest=engine.manifest,
        source=data.source.resolve().name,
        synthetic=scores.synthetic,
        scores=scores,
        frames=len(data),
        groups=len(set(group_of.values())),
        tasks=tasks,
        tracks=tracks,
        classes=classes,
        counts=counts,
        per_class=_per_class(classes, counts),
        devices=sorted(devices, key=lambda row: -row[1]),
        held_out_devices=held_out_devices,
        detections=[(name, task, _auc_interval(task, group_of)) for name, task in detections.items()],
        bins=reliability(confidences, right),
        curve=curve,
        coverage_rows=_coverage_rows(curve),
        mistakes=mistakes[:_MISTAKES],
        mistake_count=len(mistakes),
        milliseconds=round(1000 * _latency(engine, readable)),
        cores=cores(),
    )
