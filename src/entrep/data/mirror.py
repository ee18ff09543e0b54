"""Mirror a whole record: its class and the side words in both descriptions."""

from dataclasses import replace

from entrep.core.labels import LabelSet
from entrep.core.records import Record
from entrep.language.sides import swap_sides


def mirrored_class(name: str, labels: LabelSet) -> str | None:
    """Return the class of the mirror image, or None for a sided class whose partner is not in the set."""
    return labels.classes[labels.id_of(name)].mirror or labels.find(swap_sides(name))


def mirror(record: Record, labels: LabelSet) -> Record | None:
    """Return the record as it would read for the patient's other side, or None if that has no class."""
    region = record.region and mirrored_class(record.region, labels)
    if record.region and not region:
        return None
    description, english = (text and swap_sides(text) for text in (record.description, record.description_en))
    return replace(record, region=region, description=description, description_en=english)
