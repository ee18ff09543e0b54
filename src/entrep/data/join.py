"""Join the labels of one picture's copies: files that decode to exactly the same pixels."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from entrep.core.labels import LabelSet
from entrep.core.names import name_key
from entrep.core.records import Record

# A record's fields that belong to the picture, with what a message calls them.
JOINED_FIELDS = {
    "region": "class",
    "type": "type",
    "description": "description",
    "description_en": "English description",
    "group": "group",
    "device": "device",
}
# Where copies disagree about these, one is filed wrongly, and its other labels are in doubt too.
_DECISIVE = frozenset({"region", "type"})


@dataclass
class JoinedRecords:
    """`kept_as` maps each merged copy to the frame that stands for it. `gained` counts by field."""

    records: list[Record] = field(default_factory=list)
    kept_as: dict[Path, Path] = field(default_factory=dict)
    gained: Counter[str] = field(default_factory=Counter)
    conflicts: list[str] = field(default_factory=list)


def _claims(copies: Sequence[Record], key: str, labels: LabelSet) -> list[Record]:
    """Return a copy for each distinct value of the field. A class agrees with its own organ."""
    claims: dict[str, Record] = {}
    for copy in copies:
        if value := getattr(copy, key):
            claims.setdefault(name_key(value), copy)
    if key == "region":
        for label in labels.classes:
            if label.parent and label.parent != label.name and name_key(label.name) in claims:
                claims.pop(name_key(label.parent), None)
    return list(claims.values())


def join_copies(
    records: Sequence[Record], donors: Sequence[Record], pictures: Mapping[Path, str], labels: LabelSet
) -> JoinedRecords:
    """Give each record the labels on which its copies agree. `donors` give labels, and are not kept.

    Records that then agree in everything become one. `pictures` holds the digest of each file's pixels.
    """
    copies: dict[str, list[Record]] = defaultdict(list)
    for record in (*records, *donors):
        copies[pictures[record.path]].append(record)
    joined = JoinedRecords()
    agreed: dict[str, dict[str, Any]] = {}
    for picture in dict.fromkeys(pictures[record.path] for record in records):
        claims = {key: _claims(copies[picture], key, labels) for key in JOINED_FIELDS}
        disputed = [key for key, own in claims.items() if len(own) > 1]
        agreed[picture] = {key: getattr(own[0], key) for key, own in claims.items() if len(own) == 1}
        if _DECISIVE.intersection(disputed):
            agreed[picture] = {}
        for key in disputed:
            sides = " and ".join(f'"{getattr(copy, key)}" for {copy.path}' for copy in claims[key])
            outcome = "That label is not joined" if agreed[picture] else "None of their labels is joined"
            joined.conflicts.append(f"Copies disagree about the {JOINED_FIELDS[key]}: {sides}. {outcome}.")

    kept: dict[tuple[object, ...], Path] = {}
    seen: set[Path] = set()
    for record in records:
        if record.path in seen:  # Two datasets may list one file.
            continue
        seen.add(record.path)
        whole = replace(record, **agreed[pictures[record.path]])
        identity = pictures[record.path], *(getattr(whole, key) for key in JOINED_FIELDS)
        if kept.setdefault(identity, record.path) == record.path:
            joined.records.append(whole)
            joined.gained.update(k for k in JOINED_FIELDS if getattr(whole, k) and not getattr(record, k))
        else:
            joined.kept_as[record.path] = kept[identity]
    return joined
