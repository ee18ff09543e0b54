"""Tell a class's id from a name that is a number. Codabench bundles run this too."""

from collections.abc import Mapping, Sequence

from entrep.core.names import label_key

NAMES_ONLY = "These classes are named by numbers, so ids are not read. Write each name in quotes."


def class_id(value: object, class_count: int) -> int | None:
    """Return the id that a whole number, or its digits, would be."""
    digits = str(value).strip()
    return int(digits) if digits.isdecimal() and len(digits) < 10 and int(digits) < class_count else None


def ids_are_ambiguous(classes: Sequence[str], spellings: Mapping[str, str] | None = None) -> bool:
    """Return whether one class's id names another, as among "1", "2" and "3".

    `spellings` maps the `label_key` of each name and alias to its class. Without it, only names count.
    """
    spellings = spellings or {label_key(name): name for name in classes}
    return any(spellings.get(str(number), name) != name for number, name in enumerate(classes))
