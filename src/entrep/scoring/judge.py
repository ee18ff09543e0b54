"""Score answers against the ground truth."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from entrep.core.errors import EntrepError, suggest
from entrep.core.files import is_frame
from entrep.core.labels import LabelSet
from entrep.core.progress import note
from entrep.core.records import Skipped
from entrep.scoring.display import ScoresDisplay
from entrep.scoring.graded_relevance import soft_gains
from entrep.scoring.metrics import (
    ClassScores,
    Gains,
    Rankings,
    RankScores,
    Relevant,
    class_scores,
    rank_scores,
)
from entrep.scoring.names import NameResolver
from entrep.scoring.submission import TRACKS, Submission, as_list, is_score_vector


@dataclass(frozen=True)
class Truth:
    """By frame name and query text. A track without answers is empty."""

    source: str
    labels: LabelSet
    frames: Collection[str]
    cls: Mapping[str, str]
    i2i: Relevant
    t2i: Relevant
    image_gallery: Collection[str]

    def gains(self, track: str) -> Gains:
        gallery = self.image_gallery if track == "i2i" else self.frames
        return soft_gains(getattr(self, track), {name: self.cls.get(name) for name in gallery}, self.labels)


@dataclass(frozen=True)
class Scores(ScoresDisplay):
    """A track is None where there was nothing to score."""

    classification: ClassScores | None = None
    type: ClassScores | None = None
    image_to_image: RankScores | None = None
    text_to_image: RankScores | None = None
    calibration_error: float | None = None
    flagged: int | None = None
    synthetic: bool = False
    skipped: tuple[Skipped, ...] = ()
    similar_cases: float | None = None
    frame_to_description: float | None = None
    type_auc: float | None = None
    finding_auc: Mapping[str, float] | None = field(default=None, hash=False)


@dataclass(frozen=True)
class Responses:
    """What a model or a submission answered, by the truth's names. A track that it left out is missing.

    `classes` holds the `cls` and `type` tracks, and `rankings` holds `i2i` and `t2i`.
    """

    classes: Mapping[str, Mapping[str, str]]
    rankings: Mapping[str, Rankings]


def track_of(submission: Submission, truth: Truth) -> str:
    """Tell the track from the file's name, or else from what its keys and values are."""
    if named := submission.named_track():
        return named
    frames = NameResolver(truth.frames, are_files=True)

    def mostly_frames(values: Iterable[Any]) -> bool:
        firsts = [v[0] if isinstance(v, list | tuple) else v for v in values if v not in (None, "", [], ())]
        count = sum(isinstance(v, str) and bool(frames.find(v) or is_frame(Path(v))) for v in firsts)
        return 2 * count > len(firsts)

    if not mostly_frames(key for key, _ in submission.entries):
        return "t2i"
    return "i2i" if mostly_frames(value for _, value in submission.entries) else "cls"


def _answers(submission: Submission, truth: Truth, track: str) -> dict[str, list[Any]]:
    """Return each known query's answers as a list, by the truth's name for the query."""
    queries = getattr(truth, track)
    if not queries:
        cause = f"has no answers for the {track} track, so {submission.source} cannot be scored"
        raise EntrepError(f"{truth.source}: {cause}")
    names = NameResolver(truth.frames if track != "t2i" else queries, are_files=track != "t2i")
    answers: dict[str, list[Any]] = {}
    unknown = []
    for key, value in submission.entries:
        query = names.find(key)
        if query is None or query not in queries:
            unknown.append(key)
        elif query in answers:
            raise EntrepError(f'{submission.source}: "{key}" is answered twice')
        else:
            answers[query] = as_list(value)
    if not answers:
        raise EntrepError(f"{submission.source}: answers none of the {track} queries of {truth.source}")
    if unknown:
        note(f'{submission.source}: {len(unknown)} keys are not scored queries, such as "{unknown[0]}".')
    return answers


def _class_of(value: Any, submission: Submission, labels: LabelSet, where: str) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, int | str):
        raise EntrepError(f"{where}: expected a class id or a class name")
    if submission.classes and isinstance(value, int) and 0 <= value < len(submission.classes):
        # The model may know a class that this ground truth lacks. Answering it is simply wrong.
        return labels.find(submission.classes[value]) or submission.classes[value]
    return labels.resolve(value, where)


def _classes(submission: Submission, truth: Truth) -> dict[str, str]:
    answers = {}
    for frame, values in _answers(submission, truth, "cls").items():
        if is_score_vector(values, len(truth.labels.classes)):
            raise EntrepError(f'{submission.source}, "{frame}": expected a class, not a list of scores')
        if values:
            answers[frame] = _class_of(values[0], submission, truth.labels, f'{submission.source}, "{frame}"')
    return answers


def _rankings(submission: Submission, truth: Truth, track: str) -> Rankings:
    """A frame counts once in a ranking, and never in its own."""
    frames = NameResolver(truth.frames, are_files=True)
    rankings = {}
    unknown: list[str] = []
    for query, values in _answers(submission, truth, track).items():
        if not all(isinstance(value, str) for value in values):
            raise EntrepError(f'{submission.source}, "{query}": expected a file name or a list of file names')
        resolved = [(value, frames.find(value)) for value in values]
        unknown += [value for value, frame in resolved if frame is None]
        ranking = dict.fromkeys(frame or value for value, frame in resolved)
        rankings[query] = [frame for frame in ranking if track == "t2i" or frame != query]
    if unknown:
        note(f'{submission.source}: {len(unknown)} answers are unknown frames, such as "{unknown[0]}".')
    return rankings


def responses_of(submissions: Iterable[Submission], truth: Truth, track: str | None = None) -> Responses:
    if track is not None and track not in TRACKS:
        raise EntrepError(f'"{track}" is not a track. {suggest(track, TRACKS)}')
    by_track: dict[str, Submission] = {}
    for submission in submissions:
        if not submission.entries:
            raise EntrepError(f"{submission.source}: holds no answers")
        name = track or track_of(submission, truth)
        if (first := by_track.setdefault(name, submission)) is not submission:
            sources = f"{first.source} and {submission.source}"
            raise EntrepError(f"{sources} both answer the {name} track. Score one at a time.")
    return Responses(
        {name: _classes(file, truth) for name, file in by_track.items() if name == "cls"},
        {name: _rankings(file, truth, name) for name, file in by_track.items() if name != "cls"},
    )


def judge(submissions: Iterable[Submission], truth: Truth, track: str | None = None) -> Scores:
    responses = responses_of(submissions, truth, track)
    ranked = {
        name: rank_scores(getattr(truth, name), rankings, truth.gains(name))
        for name, rankings in responses.rankings.items()
    }
    return Scores(
        classification=class_scores(truth.cls, responses.classes["cls"]) if responses.classes else None,
        image_to_image=ranked.get("i2i"),
        text_to_image=ranked.get("t2i"),
    )
