"""Two scores beyond the challenge's, for frames with descriptions. Only the scorer sees those."""

from entrep.core.names import name_key
from entrep.data.dataset import Dataset
from entrep.evaluation.answers import Answers


def _descriptions(data: Dataset) -> dict[str, str]:
    return {record.name: name_key(record.descriptions[0]) for record in data.records if record.descriptions}


def similar_cases(data: Dataset, answers: Answers) -> float | None:
    """The share of frames whose first case of another group has their description."""
    text_of = _descriptions(data)
    group = {record.name: name_key(record.group) for record in data.records if record.group}
    queries = text_of.keys() & group.keys()
    if len({group[name] for name in queries}) < 2:
        return None
    correct = 0
    for name, hits in answers.cases(queries):
        first = next((hit for hit in hits if group.get(hit) != group[name]), "")
        correct += text_of.get(first) == text_of[name]
    return correct / len(queries)


def described_correctly(data: Dataset, answers: Answers) -> dict[str, bool]:
    """Does each frame's own description rank first among the dataset's? Empty where there is no choice."""
    text_of = _descriptions(data)
    spellings = {name_key(r.descriptions[0]): r.descriptions[0] for r in data.records if r.descriptions}
    if len(spellings) < 2:
        return {}
    chosen = answers.describe([spellings[key] for key in sorted(spellings)])
    return {name: name_key(chosen.get(name, "")) == text for name, text in text_of.items()}


def frame_to_description(data: Dataset, answers: Answers) -> float | None:
    right = described_correctly(data, answers)
    return sum(right.values()) / len(right) if right else None
