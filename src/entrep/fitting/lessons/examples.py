"""The labelled frames of a lesson, and their mirrored and camera-randomised views."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from entrep.data.dataset import Dataset
from entrep.data.mirror import mirror
from entrep.fitting.lessons.unlabelled import Background
from entrep.fitting.views import LESSON_VIEWS
from entrep.language.sides import swap_sides


@dataclass(frozen=True)
class Examples:
    """`remarks` are more statements about each frame, which are not whole descriptions.

    `views` holds, for some of the frames by position, their features in each of `LESSON_VIEWS`.
    """

    data: Dataset
    remarks: Sequence[Sequence[str]]
    features: np.ndarray
    groups: np.ndarray
    background: Background
    views: Mapping[int, np.ndarray]

    def with_views(self) -> tuple["Examples", np.ndarray]:
        """Add each view as one more frame, after the real ones. Also return the frame that each comes from.

        A mirror image has the other side's label and words, so each side teaches both.
        """
        records, remarks, features = [*self.data.records], [*self.remarks], [*self.features]
        sources = [*range(len(records))]
        for source, encoded in self.views.items():
            for view, values in zip(LESSON_VIEWS, encoded, strict=True):
                if record := mirror(records[source], self.data.labels) if view.mirrored else records[source]:
                    records.append(record)
                    remarks.append([*map(swap_sides, remarks[source])] if view.mirrored else remarks[source])
                    features.append(values)
                    sources.append(source)
        data = replace(self.data, records=tuple(records))
        expanded = Examples(data, remarks, np.array(features), self.groups[sources], self.background, {})
        return expanded, np.array(sources)
