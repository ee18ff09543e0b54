"""Take the ground truth from a dataset."""

from collections import Counter
from pathlib import Path

from entrep.core.errors import EntrepError
from entrep.data.dataset import Dataset, image_gallery, text_queries
from entrep.scoring.judge import Truth


def frame_names(data: Dataset) -> dict[Path, str]:
    """Return what submissions call each frame."""
    for name, count in Counter(record.name for record in data.records).items():
        if count > 1:
            raise EntrepError(f'{data.source}: {count} frames are called "{name}". Give one of its folders.')
    return {record.path: record.name for record in data.records}


def truth_of(data: Dataset) -> Truth:
    names = frame_names(data)
    cls = {record.name: record.region for record in data.records if record.region}
    i2i = {names[query]: {names[p] for p in paths} for query, paths in data.image_pairs.items() if paths}
    t2i = {text: {names[p] for p in paths} for text, paths in text_queries(data).items() if paths}
    gallery = [record.name for record in image_gallery(data)]
    return Truth(str(data.source), data.labels, set(names.values()), cls, i2i, t2i, gallery)
