"""Graded relevance for nDCG: a frame of the right class or organ earns part of the gain."""

from collections.abc import Mapping

from entrep.core.labels import LabelSet
from entrep.scoring.metrics import Gains, Relevant

SAME_CLASS, SAME_ORGAN = 0.5, 0.25


def soft_gains(relevant: Relevant, gallery: Mapping[str, str | None], labels: LabelSet) -> Gains:
    """Return a function for a query's gains. `gallery` gives each frame's class, where it has one.

    A relevant frame gains 1, a frame of a relevant one's class 0.5, and one of its organ 0.25.
    """
    organ = {label.name: label.organ for label in labels.classes}

    def gains(query: str) -> dict[str, float]:
        classes = {name for frame in relevant[query] if (name := gallery.get(frame))}
        organs = {organ[name] for name in classes}
        near = {
            frame: SAME_CLASS if name in classes else SAME_ORGAN
            for frame, name in gallery.items()
            if name and organ[name] in organs and frame != query
        }
        return near | dict.fromkeys(relevant[query], 1.0)

    return gains
