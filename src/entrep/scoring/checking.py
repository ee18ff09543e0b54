"""Check a challenge submission against the queries that everyone was given. No answer is consulted.

Codabench bundles run this too, so it and all that it imports need only the standard library.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from entrep.core.errors import EntrepError
from entrep.core.names import label_key
from entrep.scoring.metrics import class_scores, first_relevant, recall_and_mrr
from entrep.scoring.names import NameResolver
from entrep.scoring.submission import TRACKS, Limits, Submission, as_list

# The paper's columns. The first ranks a track, and the last breaks a tie.
COLUMNS = {
    "cls": {"accuracy": "Accuracy", "precision": "Precision", "recall": "Recall", "f1": "F1"},
    **{track: {"recall_at_1": "Recall@1", "mrr": "MRR"} for track in ("i2i", "t2i")},
}
_EXAMPLES, _MAX_EXAMPLE_LENGTH = 5, 80
_MAX_CLASS_LENGTH = 1000
_SPARE_VALUES = 1_000_000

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

    def track_of(self, submission: Submission) -> str:
        """Go by the file's name, or else by what most of its keys and values are."""
        if named := submission.named_track():
            return named
        sample = [(key, next(iter(as_list(value)), None)) for key, value in submission.entries[:200]]
        keys = sum(bool(self._frames.find(key)) for key, _ in sample)
        values = sum(isinstance(value, str) and bool(self._frames.find(value)) for _, value in sample)
        return "cls" if 2 * values <= len(sample) else "i2i" if 2 * keys > len(sample) else "t2i"

    def _class(self, value: Any, listed_classes: Sequence[str] | None) -> str | None:
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if isinstance(value, str):
            if len(value) < _MAX_CLASS_LENGTH and (name := self.spellings.get(label_key(value))):
                return name
            if re.fullmatch(r" *[0-9]{1,9} *", value):
                value = int(value)
        classes = listed_classes or self.classes
        if type(value) is int and 0 <= value < len(classes):
            return self.spellings.get(label_key(classes[value])) if listed_classes else classes[value]
        return None

    def _answer(self, track: str, query: str, values: list[Any], submission: Submission) -> list[str] | Fault:
        """Return the answer, or the kind of fault with an example."""
        if not values:
            return "Keys with an empty answer", _quoted(query)
        if track == "cls":
            name = self._class(values[0], submission.classes)
            return [name] if name else ("Unknown classes", f"{_quoted(values[0])} for {_quoted(query)}")
        ranking = []
        for value in values:
            if (frame := self._frames.find(value) if isinstance(value, str) else None) is None:
                return "Answers that are not test frames", f"{_quoted(value)} for {_quoted(query)}"
            ranking.append(frame)
        if track == "i2i" and query in ranking:
            return "Frames given as their own match", _quoted(query)
        return list(dict.fromkeys(ranking))

    def check(self, submission: Submission, track: str) -> Answers:
        """Return each query's answers as the pack spells them, or raise every problem at once."""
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
            if isinstance(answer := self._answer(track, query, as_list(value), submission), list):
                answers[query] = answer
            else:
                faults.setdefault(answer[0], []).append(answer[1])
        if missing := [_quoted(query) for query in self.queries[track] if query not in seen]:
            faults["Missing keys"] = missing
        problems = [
            f"{kind} ({len(cases):,}): {', '.join(cases[:_EXAMPLES])}{', …' * (len(cases) > _EXAMPLES)}."
            for kind, cases in faults.items()
        ]
        if "Unknown classes" in faults:
            numbered = ", ".join(f"{number} {name}" for number, name in enumerate(self.classes[:30]))
            problems.append(f"The classes are {numbered}.")
        if problems:
            hint = [] if answers else [f"Is this for the {track} track?"]
            raise BadSubmission(submission.source, problems + hint)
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
