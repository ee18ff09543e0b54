"""A library's frames in memory, ready to be filtered and ranked."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from entrep.core.errors import EntrepError, suggest
from entrep.core.labels import Label
from entrep.core.names import label_key, name_key
from entrep.core.records import TYPES
from entrep.language.stated import Stated
from entrep.library.store import Store
from entrep.runtime.engine import Engine
from entrep.runtime.gallery import Gallery
from entrep.runtime.wording import Wording


@dataclass(frozen=True)
class Filter:
    """A frame's record decides where it speaks, and the model's answer where it does not."""

    region: str | None = None
    type: str | None = None
    finding: str | None = None
    device: str | None = None


def wordings_in(facts: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(facts[name] for name in ("description_en", "description") if name in facts))


class Shelf:
    def __init__(self, store: Store, engine: Engine, wording: Wording) -> None:
        self._store, self._engine, self._wording = store, engine, wording
        self.revision = store.revision()
        self.ids, self._vectors, self._flagged = store.vectors()
        stored = store.facts()
        self.facts = [stored.get(key, {}) for key in self.ids]

    @cached_property
    def images(self) -> Gallery:
        """The gallery without its records, which take time to read."""
        groups = [name_key(facts["group"]) if "group" in facts else None for facts in self.facts]

        def patches(row: int) -> np.ndarray:
            head = self._engine.heads.patches
            return self._store.patches(self.ids[row]).reshape(-1, len(head.bias) if head else 1)

        return Gallery(self._vectors, self._flagged, patches, groups=groups)

    @cached_property
    def described(self) -> Gallery:
        labels = {label.name: label for label in self._engine.manifest.labels.classes}
        keys = [(wordings_in(facts), facts.get("region"), facts.get("type")) for facts in self.facts]
        numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        records = [
            Stated.read(
                self._wording.parser, texts, labels.get(name, Label(name=name)) if name else None, kind
            )
            for texts, name, kind in numbers
        ]
        record_of = np.array([numbers[key] for key in keys], int)
        return Gallery(self._vectors, self._flagged, records=records, record_of=record_of)

    def _answers(self, name: str) -> list[str | None]:
        """Return each frame's stored region or type, or else the model's."""
        heads, evidence = self._engine.heads, self._vectors.evidence
        head, guesses = getattr(heads, name), [None] * len(self.ids)
        if head and self.ids:
            start = 0 if name == "region" else heads.concepts.regions
            guesses = [head.classes[n] for n in evidence[:, start : start + len(head.classes)].argmax(axis=1)]
        known = ~self._flagged
        if name == "type" and heads.typed_regions:
            known &= np.isin(np.array(self._answers("region"), object), heads.typed_regions)
        return [f.get(name, g if ok else None) for f, g, ok in zip(self.facts, guesses, known, strict=True)]

    def _in_region(self, wanted: str) -> list[bool]:
        labels = self._engine.manifest.labels
        names = [label.name for label in labels.classes if label_key(label.parent or "") == label_key(wanted)]
        names = [*names, labels.classes[labels.id_of(names[0])].parent or ""] if names else []
        if not names and not (names := [*filter(None, [labels.find(wanted)])]):
            choices = dict.fromkeys([*labels.names, *(c.parent for c in labels.classes if c.parent)])
            raise EntrepError(f'"{wanted}" is not a region of this model. {suggest(wanted, choices)}')
        return [answer in names for answer in self._answers("region")]

    def _of_type(self, wanted: str) -> list[bool]:
        if name_key(wanted) not in TYPES:
            raise EntrepError(f'"{wanted}" is not a type. {suggest(wanted, TYPES)}')
        return [answer == name_key(wanted) for answer in self._answers("type")]

    def _with_finding(self, wanted: str) -> np.ndarray:
        query, gallery = self._wording.query(wanted), self.described
        if not query.asked or query.words or query.denied_words:
            raise EntrepError(f'"{wanted[:60]}" is not a finding of the ontology')
        matching = np.ones(len(gallery), bool)
        verdicts = query.verdicts(gallery.records)[:, gallery.record_of]
        for asked, verdict in zip(query.asked, verdicts, strict=True):
            if len(gallery):
                seen = (query.chance(asked, self._vectors.evidence) >= 0.5) & ~self._flagged & asked.exact
                matching &= np.where(verdict, verdict > 0, seen)
        return matching

    def _of_device(self, wanted: str) -> list[bool]:
        return [name_key(facts.get("device", "")) == name_key(wanted) for facts in self.facts]

    def matching(self, wanted: Filter) -> np.ndarray:
        """Filters apply before ranking, so k hits come back whenever k frames match."""
        tests = self._in_region, self._of_type, self._with_finding, self._of_device
        allowed = np.ones(len(self.ids), bool)
        for test, value in zip(tests, vars(wanted).values(), strict=True):
            if value is not None:
                allowed &= np.array(test(value), bool)
        return allowed
