"""The page that `entrep evaluate --report` writes."""

import time
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import astuple
from pathlib import Path

import numpy as np

from entrep.core.files import read_bytes
from entrep.core.parallel import cores
from entrep.core.records import Record
from entrep.data.dataset import Dataset
from entrep.data.scan import members_by_key, scan_dataset
from entrep.evaluation.pages import write_page
from entrep.model.engine import Engine, Prediction
from entrep.scoring.judge import Scores
from entrep.scoring.metrics import Gains, Rankings, Relevant, class_scores, first_relevant, query_scores
from entrep.scoring.uncertainty import bootstrap, reliability

Figure = tuple[str, float, float, float]
Track = tuple[Relevant, Rankings, Gains]

_MISTAKES = 24
_TIMED_FRAMES = 10
_WORST_QUERIES, _MAX_HITS = 5, 4
_RANK_FIGURES = {f"recall_at_{k}": f"Recall@{k}" for k in (1, 5, 10)}
_RANK_FIGURES |= {"mrr": "MRR", "map": "mAP", "ndcg": "nDCG@10"}
IMAGE_TRACK, TEXT_TRACK = "Image to image", "Text to image"


def _with_intervals(names: Sequence[str], values: Sequence[float], intervals: np.ndarray) -> list[Figure]:
    return [(n, v, low, high) for n, v, (low, high) in zip(names, values, intervals.tolist(), strict=True)]


def _class_figures(truth: list[str], answers: list[str | None], groups: list[Hashable]) -> list[Figure]:
    def figures(draw: np.ndarray) -> Sequence[float]:
        drawn = {str(number): index for number, index in enumerate(draw)}
        given = {key: answer for key, index in drawn.items() if (answer := answers[index])}
        return astuple(class_scores({key: truth[index] for key, index in drawn.items()}, given))[:4]

    names = ("Accuracy", "Precision", "Recall", "F1")
    return _with_intervals(names, figures(np.arange(len(truth))), bootstrap(figures, groups))


def _track(track: Track, by_image: bool, group_of: dict[str, Hashable], paths: dict[str, Path]) -> object:
    """Return a retrieval track's figures, and its worst queries with the frames to show."""
    truth, rankings, _ = track
    per_query = np.array([[row[name] for name in _RANK_FIGURES] for row in query_scores(*track)])
    groups = [group_of[query] if by_image else query for query in truth]
    intervals = bootstrap(lambda draw: per_query[draw].mean(axis=0), groups)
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
    return len(truth), _with_intervals([*_RANK_FIGURES.values()], per_query.mean(axis=0), intervals), worst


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
    scores: Scores,
    labels: Mapping[str, Mapping[str, str]],
    predictions: Mapping[str, Prediction],
    retrieval: Mapping[str, Track],
) -> None:
    """`labels` holds the true "region" and "type" by frame name, for those of the two that were scored."""
    scanned = scan_dataset(data)
    group_of: dict[str, Hashable] = {record.name: record.group or record.name for record in data.records}
    group_of |= {r.name: int(group) for r, group in zip(scanned.data.records, scanned.groups, strict=True)}

    def answers(head: str) -> list[str | None]:
        return [getattr(predictions[n], head) if n in predictions else None for n in labels.get(head, {})]

    tasks = {}
    for head, truth in labels.items():
        figures = _class_figures([*truth.values()], answers(head), [group_of[name] for name in truth])
        tasks[head.capitalize()] = len(truth), figures
    paths = {record.name: record.path for record in scanned.data.records}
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
        bins=reliability([p for p, _ in outcomes], [correct for _, correct in outcomes]),
        mistakes=mistakes[:_MISTAKES],
        mistake_count=len(mistakes),
        milliseconds=round(1000 * _latency(engine, scanned.data.records)),
        cores=cores(),
    )
