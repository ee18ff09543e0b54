"""Write a model's submissions, or score its full rankings."""

from pathlib import Path

from entrep.core.atomic import check_page_path, check_replaceable, write_atomically
from entrep.core.errors import check_count
from entrep.core.files import PathLike
from entrep.core.labels import LabelSet
from entrep.core.progress import note
from entrep.core.records import Results
from entrep.data.read import DatasetLike
from entrep.data.truth import truth_of
from entrep.evaluation.answers import Answers
from entrep.evaluation.described import frame_to_description, similar_cases
from entrep.evaluation.detection import finding_detections, type_detection
from entrep.evaluation.pages import check_table_path, write_table
from entrep.evaluation.report import IMAGE_TRACK, TEXT_TRACK, write_report
from entrep.evaluation.responses import (
    check_scorable,
    group_numbers,
    model_responses,
    outcomes_of,
    types_of,
    with_probabilities,
)
from entrep.evaluation.truth import held_out_part, part_to_test
from entrep.inference import Model, engine_of
from entrep.scoring.judge import Scores
from entrep.scoring.metrics import class_scores, rank_scores
from entrep.scoring.outcomes import OUTCOME_COLUMNS
from entrep.scoring.submission import TRACKS, submission_bytes
from entrep.scoring.trec import run_bytes
from entrep.scoring.uncertainty import calibration_error

_TREC_DEPTH = 1000


def submit(
    model: Model | PathLike,
    data: DatasetLike,
    *,
    out: PathLike,
    top: int = 1,
    trec: bool = False,
    split: str | None = None,
    labels: PathLike | LabelSet | None = None,
) -> Results[Path]:
    """Write `cls.zip`, `i2i.zip` and `t2i.zip`. With `top` above 1, rankings are lists that long.

    `trec` also writes both rankings as TREC runs.
    """
    check_count("top", top)
    engine, out = engine_of(model), Path(out)
    data = held_out_part(data, split, labels)
    check_replaceable(out, lambda _: True)
    answers = Answers(engine, data)

    def cut(rankings: dict[str, list[str]]) -> dict[str, object]:
        return {query: names[:top] if top > 1 else names[0] for query, names in rankings.items()}

    classes = engine.manifest.labels
    files, reasons = {}, {"cls": "the model has no region head", "i2i": "there are too few frames"}
    reasons["t2i"] = "the data has no text queries" if engine.heads.text else "the model has no text head"
    if ids := {name: classes.id_of(p.region) for name, p in answers.predictions().items() if p.region}:
        files["cls"] = submission_bytes("cls", ids, classes.names)
    depth = max(top, _TREC_DEPTH) if trec else top
    ranked = {"i2i": answers.similar(depth), "t2i": answers.search(depth) if engine.heads.text else {}}
    files |= {track: submission_bytes(track, cut(rankings)) for track, rankings in ranked.items() if rankings}

    written: Results[Path] = Results(skipped=answers.skipped)
    for track in TRACKS:
        path = out / f"{track}.zip"
        if track in files:
            write_atomically(path, files[track])
            written.append(path)
        else:
            stale = f" The one in {out} is from an earlier run." if path.exists() else ""
            note(f"{path.name} is not written: {reasons[track]}.{stale}")
    for track, rankings in ranked.items():
        path = out / f"{track}.run"
        if trec and rankings:
            write_atomically(path, run_bytes(rankings))
            written.append(path)
        elif path.exists():
            note(f"{path} is from an earlier run, and `entrep score {out}` would read it. Remove it.")
    return written


def evaluate(
    model: Model | PathLike,
    data: DatasetLike,
    *,
    split: str | None = None,
    labels: PathLike | LabelSet | None = None,
    report: PathLike | None = None,
    outcomes: PathLike | None = None,
) -> Scores:
    """Score the model on every track that the data has answers for. An unreadable frame counts as wrong.

    `outcomes` is a CSV file to write, with each frame's answer and each query's rank.
    """
    if report:
        check_page_path(Path(report))
    if outcomes:
        check_table_path(Path(outcomes))
    engine = engine_of(model)
    data = part_to_test(data, split, labels)
    truth, heads = truth_of(data), engine.heads
    types = types_of(data)
    check_scorable(truth, types, "`entrep submit` needs none.")
    for name, targets in (("region", truth.cls), ("type", types), ("text", truth.t2i)):
        if targets and not getattr(heads, name):
            note(f"The model has no {name} head, so that task is not scored.")
    model_labels = engine.manifest.labels
    regions = {frame: model_labels.find(name) or name for frame, name in truth.cls.items()}
    if heads.region and (unknown := set(regions.values()) - set(heads.region.classes)):
        note(f"The model was not trained on {', '.join(sorted(unknown))}. Those frames count as wrong.")

    answers = Answers(engine, data)
    predictions, responses = answers.predictions(), model_responses(engine, truth, answers)
    labelled = [(p, regions[name]) for name, p in predictions.items() if name in regions]
    confidences = [(p.probability, p.region == region) for p, region in labelled if p.probability]
    ranked = {t: (getattr(truth, t), rankings, truth.gains(t)) for t, rankings in responses.rankings.items()}
    similar, searched, answered = ranked.get("i2i"), ranked.get("t2i"), responses.classes
    describes = heads.text and heads.can.describe
    abnormal, findings = type_detection(engine, data, answers), finding_detections(engine, data, answers)
    scores = Scores(
        classification=class_scores(truth.cls, answered["cls"]) if regions and heads.region else None,
        type=class_scores(types, answered["type"]) if types and heads.type else None,
        image_to_image=rank_scores(*similar) if similar else None,
        text_to_image=rank_scores(*searched) if searched else None,
        calibration_error=calibration_error(*zip(*confidences, strict=True)) if confidences else None,
        flagged=sum(bool(prediction.flag) for prediction in predictions.values()),
        synthetic=data.synthetic or engine.manifest.synthetic,
        skipped=tuple(answers.skipped),
        similar_cases=similar_cases(data, answers),
        frame_to_description=frame_to_description(data, answers) if describes else None,
        type_auc=abnormal.auc if abnormal else None,
        finding_auc={name: auc for name, task in findings.items() if (auc := task.auc) is not None} or None,
    )
    group_of = group_numbers(data) if report or outcomes else {}
    if outcomes:
        rows = with_probabilities(outcomes_of(responses, truth, types, group_of), predictions)
        write_table(Path(outcomes), [vars(row) for row in rows], OUTCOME_COLUMNS)
        note(f"Wrote {outcomes}.")
    if report:
        by_head = {"region": regions, "type": types}
        scored = {head: classes for head, classes in by_head.items() if classes and getattr(heads, head)}
        tracks = {task: track for task, track in ((IMAGE_TRACK, similar), (TEXT_TRACK, searched)) if track}
        detections = ({"Type: abnormal": abnormal} if abnormal else {}) | findings
        write_report(Path(report), engine, data, group_of, scores, scored, predictions, tracks, detections)
        note(f"Wrote {report}.")
    return scores
