"""One split's ground truth, read from the folder that the organiser may correct."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from entrep.core.errors import EntrepError
from entrep.core.files import digest_of
from entrep.core.labels import LabelSet
from entrep.data.annotations import TABLE_SUFFIXES, Annotations, read_annotations
from entrep.scoring.checking import Questions
from entrep.scoring.names import NameResolver

TRUTH, GROUPS = "truth", "groups.csv"


@dataclass(frozen=True)
class SplitTruth:
    """By track: each query's right answers, and in the same order the group that it is resampled with."""

    answers: Mapping[str, Mapping[str, Sequence[str]]]
    groups: Mapping[str, Sequence[int]]

    def stored(self) -> tuple[str, str]:
        """Return its digest and its text."""
        text = json.dumps(asdict(self))
        return digest_of(text.encode()), text


def _annotations(path: Path) -> Annotations:
    return read_annotations(path, required=True) or Annotations(path)


def _given(path: Path, labels: LabelSet) -> Iterator[tuple[str, list[str]]]:
    """Yield each query with its answers, as the file spells them."""
    file = _annotations(path)
    for row in file.rows:
        if "name" in row.values and "region" in row.values:
            yield row.values["name"], [labels.resolve(row.values["region"], row.where)]
    yield from (*file.image_pairs, *file.text_pairs)


def _answers(path: Path, track: str, questions: Questions, labels: LabelSet) -> dict[str, list[str]]:
    frames = NameResolver(questions.frames, are_files=True)
    queries = NameResolver(questions.queries[track], are_files=track != "t2i")

    def resolve(names: NameResolver, name: str) -> str:
        if (match := names.find(name)) is None:
            raise EntrepError(f'{path}: "{name[:80]}" is not in the participants\' pack')
        return match

    answers: dict[str, set[str]] = {}
    for spelling, given in _given(path, labels):
        query = resolve(queries, spelling)
        right = answers.setdefault(query, set())
        right |= set(given) if track == "cls" else {resolve(frames, name) for name in given} - {query}
        if track == "cls" and len(right) > 1:
            raise EntrepError(f'{path}: gives "{query}" two classes. Remove one.')
    if not any(answers.values()):
        raise EntrepError(f"{path}: holds no answers")
    return {query: sorted(right) for query, right in sorted(answers.items()) if right}


def read_truth(folder: Path, questions: Questions, labels: LabelSet) -> SplitTruth:
    """Read each track's file and the groups, and nothing else: a backup beside them is not truth.

    Answers may be changed and queries dropped. A query or a frame that teams never got is an error.
    """
    group_of = {row.values.get("name"): row.values.get("group") for row in _annotations(folder / GROUPS).rows}
    answers, groups = {}, {}
    for track in questions.queries:
        answers[track] = _answers(folder / f"{track}.json", track, questions, labels)
        numbers: dict[str, int] = {}
        keys = (query if track == "t2i" else group_of.get(query) or query for query in answers[track])
        groups[track] = [numbers.setdefault(key, len(numbers)) for key in keys]
    return SplitTruth(answers, groups)


def unread_tables(folder: Path, questions: Questions) -> list[str]:
    """Name the files that someone may have meant as truth."""
    read = {GROUPS, *(f"{track}.json" for track in questions.queries)}
    tables = (file.name for file in folder.iterdir() if file.suffix.lower() in TABLE_SUFFIXES)
    return sorted(name for name in tables if name not in read and not name.startswith("."))
