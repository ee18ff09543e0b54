"""One split's ground truth, read from the folder that the organiser may correct."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from entrep.core.errors import EntrepError
from entrep.core.files import digest_of
from entrep.core.labels import LabelSet
from entrep.data.read import read_dataset
from entrep.data.truth import truth_of
from entrep.scoring.checking import Questions
from entrep.scoring.names import NameResolver

TRUTH = "truth"


@dataclass(frozen=True)
class SplitTruth:
    """By track: each query's right answers, and in the same order the group that it is resampled with."""

    answers: Mapping[str, Mapping[str, Sequence[str]]]
    groups: Mapping[str, Sequence[int]]

    def stored(self) -> tuple[str, str]:
        """Return its digest and its text."""
        text = json.dumps(asdict(self))
        return digest_of(text.encode()), text


def read_truth(folder: Path, questions: Questions, labels: LabelSet) -> SplitTruth:
    """Answers may be changed and queries dropped. A query or a frame that teams never got is an error."""
    data = read_dataset(folder, labels=labels)
    truth, group_of = truth_of(data), {record.name: record.group for record in data.records}
    frames = NameResolver(questions.frames, are_files=True)

    def resolve(names: NameResolver, name: str, track: str) -> str:
        if (match := names.find(name)) is None:
            raise EntrepError(f'{folder / track}.json: "{name[:80]}" is not in the participants\' pack')
        return match

    answers, groups = {}, {}
    for track, queries in questions.queries.items():
        given, query_names = getattr(truth, track), NameResolver(queries, are_files=track != "t2i")
        if not given:
            raise EntrepError(f"{folder / track}.json: is missing, or holds no answers")
        resolved = {}
        for query, answer in given.items():
            name = resolve(query_names, query, track)
            resolved[name] = [answer] if track == "cls" else sorted(resolve(frames, f, track) for f in answer)
        answers[track] = dict(sorted(resolved.items()))
        numbers: dict[str, int] = {}
        keys = (query if track == "t2i" else group_of.get(query) or query for query in answers[track])
        groups[track] = [numbers.setdefault(key, len(numbers)) for key in keys]
    return SplitTruth(answers, groups)
