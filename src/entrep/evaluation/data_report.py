"""The page that `entrep inspect --report` writes."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from entrep.data.dataset import Dataset
from entrep.data.summary import Summary
from entrep.evaluation.pages import write_page
from entrep.language.queries import normalise

_WORDS = 25


def _commonest(texts: Iterable[str | None]) -> list[tuple[str, int]]:
    """Count the frames whose description holds each word."""
    by_frame = (dict.fromkeys(re.findall(r"[^\W\d_]+", normalise(text))) for text in texts if text)
    return Counter(word for words in by_frame for word in words).most_common(_WORDS)


def write_data_report(path: Path, data: Dataset, summary: Summary) -> None:
    words = {"Description": _commonest(record.description for record in data.records)}
    words["DescriptionEN"] = _commonest(record.description_en for record in data.records)
    split_names = next(iter(summary.classes.values()), {})
    splits = {split: {name: row[split] for name, row in summary.classes.items()} for split in split_names}
    header = {"source": data.source.resolve().name, "synthetic": summary.synthetic}
    write_page(path, "dataset.html", summary=summary, splits=splits, words=words, **header)
