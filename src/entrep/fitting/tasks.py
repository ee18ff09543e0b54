"""A dataset's labels as numbers, for each frame and for its mirror image."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from entrep.core.names import name_key
from entrep.core.progress import note
from entrep.core.records import Record
from entrep.data.dataset import Dataset
from entrep.data.mirror import mirror, mirrored_class
from entrep.fitting.folds import validation_mask

UNKNOWN = -1
_MIN_FRAMES_PER_DESCRIPTION = 4


@dataclass(frozen=True)
class Task:
    """`targets` is 2 × frames: as taken, and mirrored. `swap` takes each class to its mirror partner."""

    classes: tuple[str, ...]
    targets: np.ndarray
    swap: list[int] | None = None

    @property
    def labelled(self) -> np.ndarray:
        return self.targets[0] != UNKNOWN

    @property
    def labels(self) -> np.ndarray:
        """The labelled frames' classes."""
        return self.targets[0][self.labelled]

    def validated(self, folds: np.ndarray) -> np.ndarray:
        """Mark the frames that cross-validation can judge."""
        mask = self.labelled
        mask[self.labelled] = validation_mask(self.labels, folds[self.labelled])
        return mask


@dataclass(frozen=True)
class Tasks:
    """`heads` are the model's classifiers. `descriptions` and `organs` only help fine-tuning."""

    heads: dict[str, Task]
    descriptions: Task | None
    organs: np.ndarray | None
    can_mirror: np.ndarray


def _description(record: Record) -> str | None:
    return name_key(record.descriptions[0]) if record.descriptions else None


def tasks_of(data: Dataset, regions: list[str] | None = None, types: list[str] | None = None) -> Tasks:
    """A head with fewer than two classes is left out, with a line that says so.

    `regions` and `types` default to the data's classes. A federation passes those of all its sites.
    """
    regions = regions or [name for name in data.labels.names if name in {r.region for r in data.records}]
    types = types or sorted({record.type for record in data.records if record.type})
    mirrored = [mirror(record, data.labels) for record in data.records]
    mirrored = [m if m and (m.region is None or m.region in regions) else None for m in mirrored]

    def task(classes: list[str], label: Callable[[Record], str | None], swap: list[int] | None) -> Task:
        number: dict[str | None, int] = {name: index for index, name in enumerate(classes)}
        views = data.records, mirrored
        targets = [[number.get(label(r), UNKNOWN) if r else UNKNOWN for r in view] for view in views]
        return Task(tuple(classes), np.array(targets), swap)

    partners = [mirrored_class(name, data.labels) for name in regions]
    swap = [regions.index(partner) for partner in partners if partner in regions]
    heads = {
        "region": task(regions, lambda r: r.region, swap if len(swap) == len(regions) else None),
        "type": task(types, lambda r: r.type, list(range(len(types)))),
    }
    for name, classes in (("region", regions), ("type", types)):
        if len(classes) < 2:
            cause = f'every labelled frame is "{classes[0]}"' if classes else f"no frame has a {name}"
            note(f"No {name} head: {cause}.")
            del heads[name]

    counts = Counter(_description(record) for record in data.records)
    common = sorted(text for text, count in counts.items() if text and count >= _MIN_FRAMES_PER_DESCRIPTION)
    organs = [data.labels.classes[data.labels.id_of(name)].organ for name in regions]
    return Tasks(
        heads,
        task(common, _description, None) if len(common) > 1 else None,
        np.unique(organs, return_inverse=True)[1] if "region" in heads else None,
        np.array([record is not None for record in mirrored]),
    )
