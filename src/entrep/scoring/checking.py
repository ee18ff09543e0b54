"""Check a challenge submission against the queries that everyone was given. No answer is consulted.

Codabench bundles run this too, so it and all that it imports need only the standard library.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from entrep.core.class_ids import NAMES_ONLY, class_id, ids_are_ambiguous
from entrep.core.errors import EntrepError
from entrep.core.files import FRAME_SUFFIXES
from entrep.core.names import label_key
from entrep.scoring.metrics import class_scores, first_relevant, recall_and_mrr
from entrep.scoring.names import NameResolver
from entrep.scoring.submission import TRACKS, Limits, Submission, as_list, is_score_vector

# The paper's columns. The first ranks a track, and the last breaks a tie.
COLUMNS = {
    "cls": {"accuracy": "Accuracy", "precision": "Precision", "recall": "Recall", "f1": "F1"},
    **{track: {"recall_at_1": "Recall@1", "mrr": "MRR"} for track in ("i2i", "t2i")},
}
_EXAMPLES, _MAX_EXAMPLE_LENGTH = 5, 80
_MAX_CLASS_LENGTH = 1000
_SPARE_VALUES = 1_000_000
_SAMPLE = 200
_UNKNOWN_CLASSES, _NOT_FRAMES = "Unknown classes", "Answers that are not test frames"
_SCORES, _AMBIGUOUS_IDS = "Lists of scores in place of a class", "Numbers that may be ids"

Answers = dict[str, list[str]]
Fault = tuple[str, str]


class BadSubmission(EntrepError):
    """`problems` has a line for each kind of fault."""

    def __init__(self, source: str, problems: Sequence[str]) -> None:
        super().__init__(f"{source}: {' '.join(problems)}")
        self.problems = list(problems)


def _quoted(value: object) -> str:
    text = value if isinstance(value, str) else "[…]" if isinstance(value, list | tuple) else str(value)
    return f'"{text[:_MAX_EXAMPLE_LENGTH]}{"…" * (len(text) > _MAX_EXAMPLE_LENGTH)}"'


@dataclass(frozen=True)
class Questions:
    """`classes` are in the order of their ids. `spellings` maps each `label_key` of a class to its name."""

    frames: Sequence[str]
    queries: Mapping[str, Sequence[str]]
    classes: Sequence[str]
    spellings: Mapping[str, str]

    @cached_property
    def _frames(self) -> NameResolver:
        return NameResolver(self.frames, are_files=True)

    @cached_property
    def _keys(self) -> dict[str, NameResolver]:
        return {track: NameResolver(keys, are_files=track != "t2i") for track, keys in self.queries.items()}

    def limits(self, size: int) -> Limits:
        """No honest submission passes these, and one within them cannot fill memory."""
        count = max(map(len, self.queries.values()))
        marks = sum(len(re.findall(r"[\[{:]", text)) for text in self.queries.get("t2i", ()))
        return Limits(size, parts=4 * count + marks + 5000, values=_SPARE_VALUES + 10 * count)

    @cached_property
    def _ids_are_ambiguous(self) -> bool:
        return ids_are_ambiguous(self.classes, self.spellings)

    def _is_class_name(self, value: Any) -> bool:
        return (
            isinstance(value, str) and len(value) < _MAX_CLASS_LENGTH and label_key(value) in self.spellings
        )

    def _track_told_by(self, value: Any) -> str | None:
        """Of the two tracks whose keys are frames. A number tells neither: it may be a frame's position."""
        if not isinstance(value, str):
            return None
        if self._is_class_name(value):
            return "cls"
        return "i2i" if self._frames.find(value) or value.lower().endswith(tuple(FRAME_SUFFIXES)) else None

    def track_of(self, submission: Submission, offered: Collection[str] = TRACKS) -> str:
        """Go by the file's name, then by its answers, then by whose queries its keys are. Never guess."""
        if named := submission.named_track() or (submission.classes and "cls"):
            return named
        tracks = [track for track in self.queries if track in offered]
        if len(tracks) == 1:
            return tracks[0]
        sample = [(key, next(iter(as_list(value)), None)) for key, value in submission.entries[:_SAMPLE]]
        told = Counter(self._track_told_by(value) for key, value in sample if self._frames.find(key))
        if track := next((track for track in ("cls", "i2i") if 2 * told[track] > len(sample)), None):
            return track
        overlaps = {}
        for track in tracks:
            known = {self._keys[track].find(key) for key, _ in submission.entries} - {None}
            overlaps[track] = len(known) / (len(self.queries[track]) + len(submission.entries) - len(known))
        first, second, *_ = sorted(overlaps, key=overlaps.__getitem__, reverse=True)
        if overlaps[first] > overlaps[second]:
            return first
        if not overlaps[first]:
            example = f", such as {_quoted(sample[0][0])}," if sample else ""
            raise BadSubmission(submission.source, [f"None of its keys{example} is a query of any track."])
        cause = f"Answers such as {_quoted(sample[0][1])} do not tell whether it is for {first} or {second}."
        advice = f"Choose the track, or name the file {first}.json or {second}.json."
        raise BadSubmission(submission.source, [f"{cause} {advice}"])

    def _class(self, value: Any, listed_classes: Sequence[str] | None) -> str | None:
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if type(value) not in (int, str) or len(text := str(value)) >= _MAX_CLASS_LENGTH:
            return None
        name, classes = self.spellings.get(label_key(text)), listed_classes or self.classes
        if name and isinstance(value, str):
            return name
        if (number := class_id(text, len(classes))) is not None:
            return self.spellings.get(label_key(classes[number])) if listed_classes else classes[number]
        return name if text.isdecimal() else None

    def _misreadable(self, query: str, values: list[Any], submission: Submission) -> Fault | None:
        """Find a class answer that could be scored, though perhaps not as it was meant."""
        if is_score_vector(values, len(self.classes)):
            return _SCORES, _quoted(query)
        for value in values[: len(self.classes) + 1]:
            example = f"{_quoted(value)} for {_quoted(query)}"
            if not self._class(value, submission.classes):
                return _UNKNOWN_CLASSES, example
            if self._ids_are_ambiguous and not submission.classes and not self._is_class_name(value):
                return _AMBIGUOUS_IDS, example
        return None

    def _answer(self, track: str, query: str, values: list[Any], submission: Submission) -> list[str] | Fault:
        """Return the answer, or the kind of fault with an example."""
        if not values:
            return "Keys with an empty answer", _quoted(query)
        if track == "cls":
            name = self._class(values[0], submission.classes)
            return [name] if name else (_UNKNOWN_CLASSES, f"{_quoted(values[0])} for {_quoted(query)}")
        ranking = []
        for value in values:
            if (frame := self._frames.find(value) if isinstance(value, str) else None) is None:
                return _NOT_FRAMES, f"{_quoted(value)} for {_quoted(query)}"
            ranking.append(frame)
        if track == "i2i" and query in ranking:
            return "Frames given as their own match", _quoted(query)
        return list(dict.fromkeys(ranking))

    def _advice(self, faults: Collection[str]) -> list[str]:
        numbered = ", ".join(f"{number} {name}" for number, name in enumerate(self.classes[:30]))
        named = ", ".join(map(_quoted, self.classes[:30]))
        advice = {
            _UNKNOWN_CLASSES: f"The classes are {named if self._ids_are_ambiguous else numbered}.",
            _SCORES: "Give the best class itself, not a one-hot list or probabilities.",
            _AMBIGUOUS_IDS: NAMES_ONLY,
            _NOT_FRAMES: f"Give each frame by its file name, such as {_quoted(self.frames[0])}.",
        }
        return [text for kind, text in advice.items() if kind in faults]

    def check(self, submission: Submission, track: str, *, accepted: bool = False) -> Answers:
        """Return each query's answers as the pack spells them, or raise every problem at once.

        A file that was `accepted` is read as it was then, even if a later release would refuse its form.
        """
        if track not in self.queries:
            offered = ", ".join(name for name in TRACKS if name in self.queries)
            problem = f"{_quoted(track)} is not a track here. Choose from: {offered}."
            raise BadSubmission(submission.source, [problem])
        answers: Answers = {}
        seen: set[str] = set()
        faults: dict[str, list[str]] = {}
        for key, value in submission.entries:
            query = self._keys[track].find(key)
            if query is None or query in seen:
                faults.setdefault("Repeated keys" if query else "Extra keys", []).append(_quoted(key))
                continue
            seen.add(query)
            values = as_list(value)
            fault = self._misreadable(query, values, submission) if track == "cls" and not accepted else None
            if isinstance(answer := fault or self._answer(track, query, values, submission), list):
                answers[query] = answer
            else:
                faults.setdefault(answer[0], []).append(answer[1])
        if missing := [_quoted(query) for query in self.queries[track] if query not in seen]:
            faults["Missing keys"] = missing
        problems = [
            f"{kind} ({len(cases):,}): {', '.join(cases[:_EXAMPLES])}{', …' * (len(cases) > _EXAMPLES)}."
            for kind, cases in faults.items()
        ]
        if problems:
            hint = [] if answers else [f"It was read for the {track} track."]
            raise BadSubmission(submission.source, problems + self._advice(faults) + hint)
        return answers


def outcomes(track: str, truth: Mapping[str, Sequence[str]], answers: Answers) -> list[Any]:
    """Return, for each query of one split, the class that was answered or the first relevant rank."""
    if track == "cls":
        return [answers[query][0] for query in truth]
    return [first_relevant(relevant, answers[query]) for query, relevant in truth.items()]


def track_metrics(track: str, truth: Mapping[str, Sequence[str]], results: Sequence[Any]) -> dict[str, float]:
    if track != "cls":
        return recall_and_mrr(results)
    true_classes = {query: names[0] for query, names in truth.items()}
    scores = class_scores(true_classes, dict(zip(truth, results, strict=True)))
    return {name: getattr(scores, name) for name in COLUMNS[track]}
