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
    truth, group = truth_of(data), {record.name: record.group for record in data.records}
    frames = NameResolver(questions.frames, are_files=True)

    def known(names: NameResolver, name: str, track: str) -> str:
        if (found := names.find(name)) is None:
            raise EntrepError(f'{folder / track}.json: "{name[:80]}" is not in the participants\' pack')
        return found

    answers, groups = {}, {}
    for track, queries in questions.queries.items():
        given, asked = getattr(truth, track), NameResolver(queries, are_files=track != "t2i")
        if not given:
            raise EntrepError(f"{folder / track}.json: is missing, or holds no answers")
        own = {
            known(asked, query, track): [right]
            if track == "cls"
            else sorted(known(frames, f, track) for f in right)
            for query, right in given.items()
        }
        answers[track] = dict(sorted(own.items()))
        numbers: dict[str, int] = {}
        keys = (query if track == "t2i" else group.get(query) or query for query in answers[track])
        groups[track] = [numbers.setdefault(key, len(numbers)) for key in keys]
    return SplitTruth(answers, groups)
