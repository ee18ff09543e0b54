"""Compare models, submissions or cross-validations on the same queries, with paired bootstrap intervals."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from entrep.core.atomic import check_page_path
from entrep.core.errors import EntrepError
from entrep.core.files import PathLike
from entrep.core.labels import LabelSet
from entrep.core.progress import note
from entrep.data.dataset import Dataset
from entrep.data.read import DatasetLike, as_dataset
from entrep.data.truth import truth_of
from entrep.evaluation.answers import Answers
from entrep.evaluation.figures import Estimate, FigureViews, estimates, tables
from entrep.evaluation.folds import is_cross_validation, read_outcomes
from entrep.evaluation.pages import readable_frames, write_page
from entrep.evaluation.responses import check_scorable, group_numbers, model_responses, outcomes_of, types_of
from entrep.evaluation.truth import part_to_test, submissions_of
from entrep.inference import Model, engine_of
from entrep.model.manifest import MANIFEST
from entrep.scoring.judge import responses_of
from entrep.scoring.outcomes import TITLES, Outcome, by_track

Entry = Model | PathLike | Mapping[str, object]
Caveats = dict[str, list[str]]
_SHOWN_PER_TRACK = 24


@dataclass(frozen=True)
class Disagreement:
    """A query that some entries answer rightly and others do not. The mappings are by entry."""

    track: str
    query: str
    truth: str
    answers: Mapping[str, str | None]
    correct: Mapping[str, bool]
    ranks: Mapping[str, int | None]
    fold: str | None = None


@dataclass(frozen=True)
class PairedComparison(FigureViews):
    entries: tuple[str, ...]
    figures: tuple[Estimate, ...] = field(repr=False)
    disagreements: tuple[Disagreement, ...] = field(repr=False)
    caveats: Mapping[str, Sequence[str]]
    synthetic: bool


def _path_of(entry: Entry, number: int) -> Path:
    if isinstance(entry, Mapping):
        return Path(f"submission {number}")
    return engine_of(entry).folder if isinstance(entry, Model) else Path(entry)


def _named(entries: Iterable[Entry] | Mapping[str, Entry]) -> dict[str, Entry]:
    """An entry is called by the shortest end of its path that tells all of them apart."""
    if isinstance(entries, Mapping):
        return {str(name): entry for name, entry in entries.items()}
    listed = [entries] if isinstance(entries, str | os.PathLike | Model) else [*entries]
    paths = [_path_of(entry, number).resolve() for number, entry in enumerate(listed, 1)]
    if repeated := [path for number, path in enumerate(paths) if path in paths[:number]]:
        raise EntrepError(f"{repeated[0]}: is given twice")
    depth = 1
    while len({path.parts[-depth:] for path in paths}) < len(paths):
        depth += 1
    return {"/".join(path.parts[-depth:]): entry for path, entry in zip(paths, listed, strict=True)}


def _scored(data: Dataset, entries: Mapping[str, Entry]) -> tuple[dict[str, list[Outcome]], Caveats, bool]:
    """Return each model's or submission's outcomes, caveats, and whether any frames were synthetic."""
    truth, types = truth_of(data), types_of(data)
    check_scorable(truth, types, "Compare two results of `entrep cross-validate` instead.")
    # A bad file or folder is refused before any model runs.
    engines, responses, caveats = {}, {}, Caveats()
    for name, entry in entries.items():
        if isinstance(entry, Model) or (not isinstance(entry, Mapping) and Path(entry, MANIFEST).exists()):
            engines[name] = engine_of(entry)
            continue
        responses[name] = responses_of(submissions_of(entry), truth)
        for track, rankings in responses[name].rankings.items():
            if max(map(len, rankings.values())) == 1:
                caveats.setdefault(track, []).append(
                    f"{name} gives one frame a query, which caps MRR and mAP."
                )
    responses |= {name: model_responses(e, truth, Answers(e, data)) for name, e in engines.items()}
    group_of = group_numbers(data)
    outcomes = {name: outcomes_of(responses[name], truth, types, group_of) for name in entries}
    return outcomes, caveats, data.synthetic or any(engine.manifest.synthetic for engine in engines.values())


def _cross_validated(data: Dataset, folders: Mapping[str, Path]) -> dict[str, list[Outcome]]:
    outcomes = {name: read_outcomes(folder) for name, folder in folders.items()}
    names = {record.name for record in data.records}
    labels: dict[tuple[str, str], set[str]] = {}
    for record in data.records:
        for track, label in (("cls", record.region), ("type", record.type)):
            labels.setdefault((track, record.name), set()).update(filter(None, [label]))
    first: dict[str, tuple[Path, list[tuple[object, ...]]]] = {}
    for name, folder in folders.items():
        for track, own in by_track(outcomes[name]).items():
            if not {o.truth if track == "t2i" else o.query for o in own} <= names:
                raise EntrepError(f"{folder}: was made from other frames than those of {data.source}")
            if changed := [
                o.query for o in own if o.truth not in (labels.get((track, o.query)) or [o.truth])
            ]:
                cause = f'was made before the label of "{changed[0]}" changed in {data.source}'
                raise EntrepError(f"{folder}: {cause}. Cross-validate again.")
            # Which relevant frame a ranking finds first is its own affair.
            has_label = track in ("cls", "type")
            queries: list[tuple[object, ...]] = [
                (o.query, o.fold, o.group, has_label and o.truth) for o in own
            ]
            other, expected = first.setdefault(track, (folder, queries))
            if queries != expected:
                advice = "Cross-validate both with the same data, --folds and --seed."
                raise EntrepError(f"{folder}: has other folds or labels than {other}. {advice}")
    return outcomes


def _disagreements(entries: Mapping[str, Sequence[Outcome]]) -> Iterator[Disagreement]:
    tracks = {name: by_track(outcomes) for name, outcomes in entries.items()}
    for track in TITLES:
        answered = {name: own[track] for name, own in tracks.items() if track in own}
        for row in zip(*answered.values(), strict=True):
            if len({outcome.correct for outcome in row}) > 1:
                right = next(outcome for outcome in row if outcome.correct)
                by_entry = (
                    {name: getattr(outcome, key) for name, outcome in zip(answered, row, strict=True)}
                    for key in ("answer", "correct", "rank")
                )
                answers, correct, ranks = by_entry
                yield Disagreement(track, right.query, right.truth, answers, correct, ranks, right.fold)


def _write_report(path: Path, data: Dataset, comparison: PairedComparison) -> None:
    differing = {t: [d for d in comparison.disagreements if d.track == t] for t in TITLES}
    shown = [d for members in differing.values() for d in members[:_SHOWN_PER_TRACK]]
    names = [name for d in shown for name in (d.query, d.truth, *d.answers.values())]
    # A name that several splits use is a training frame's, since only a cross-validation sees them all.
    records = sorted(data.records, key=lambda record: record.split == "train")
    write_page(
        path,
        "comparison.html",
        source=data.source.resolve().name,
        synthetic=comparison.synthetic,
        tables=tables(comparison),
        differing={TITLES[track]: members for track, members in differing.items() if members},
        limit=_SHOWN_PER_TRACK,
        frames=readable_frames({record.name: record.path for record in records}, names),
    )
    note(f"Wrote {path}.")


def compare(
    data: DatasetLike,
    entries: Iterable[Entry] | Mapping[str, Entry],
    *,
    split: str | None = None,
    labels: PathLike | LabelSet | None = None,
    report: PathLike | None = None,
) -> PairedComparison:
    """Score each entry, and give its paired difference from the first. A mapping gives them names.

    An entry is a model, a submission file or a folder of them, or the folder of a cross-validation.
    """
    if report:
        check_page_path(Path(report))
    named = _named(entries)
    if len(named) < 2:
        raise EntrepError("Give at least two models, submissions or cross-validations to compare.")
    paths = {name: Path(entry) for name, entry in named.items() if not isinstance(entry, Model | Mapping)}
    folders = {name: path for name, path in paths.items() if is_cross_validation(path)}
    if not folders:
        data = part_to_test(data, split, labels)
        outcomes, caveats, synthetic = _scored(data, named)
    elif len(folders) == len(named) and split is None:
        data = as_dataset(data, labels)
        outcomes, caveats, synthetic = _cross_validated(data, folders), {}, data.synthetic
    else:
        cause = "is a cross-validation. It can only be compared with others, and with no split"
        raise EntrepError(f"{next(iter(folders.values()))}: {cause}")
    figures = tuple(estimates(outcomes, paired=True))
    for name in named:
        if not any(name in (figure.entry, figure.baseline) for figure in figures if figure.baseline):
            raise EntrepError(f"{name}: shares no scored track with another entry")
    comparison = PairedComparison(tuple(named), figures, tuple(_disagreements(outcomes)), caveats, synthetic)
    if report:
        _write_report(Path(report), data, comparison)
    return comparison
