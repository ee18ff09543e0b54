"""The regions that a library can name: a model's classes, their organs, and their sides."""

from entrep.core.errors import EntrepError, suggest
from entrep.core.labels import DEFAULT_PRESET, Label, LabelSet
from entrep.core.names import label_key
from entrep.language.parser import Parser
from entrep.language.records import ParsedRecord

SIDES = ("left", "right")


class RegionNames:
    def __init__(self, labels: LabelSet, parser: Parser) -> None:
        self.labels, self._preset, self._parser = labels, LabelSet.load(DEFAULT_PRESET), parser
        self._by_name = {label.name: label for label in labels.classes}
        self._by_name = {label.organ: Label(name=label.organ) for label in labels.classes} | self._by_name
        self._by_key = {label_key(name): name for name in self._by_name}
        self.names = list(dict.fromkeys([*labels.names, *self._by_name]))
        self._sides = {
            label.name: next(iter(ParsedRecord.read(parser, (), label).present & set(SIDES)), None)
            for label in (*self._preset.classes, *labels.classes)
        }

    def label(self, name: str) -> Label:
        return self._by_name[name]

    def stored_label(self, spelling: str | None) -> Label | None:
        """A stored `nose-left` is a nose, even for a model that knows no noses."""
        if name := self.find(spelling):
            return self.label(name)
        name = spelling and self.canonical(spelling)
        return next((c for c in self._preset.classes if c.name == name), Label(name=name) if name else None)

    def excluded_states(self, name: str) -> dict[str, str]:
        """Map each state that the region rules out to its own, such as open cords to closed ones."""
        ontology = self._parser.ontology
        present = ParsedRecord.read(self._parser, (), self.label(name)).present
        states = sorted(concept for concept in present if ontology.kind.get(concept) == "states")
        return {other: state for state in states for other in ontology.opposites(state)}

    def side(self, spelling: str | None) -> str | None:
        return self._sides.get(self.canonical(spelling) or "") if spelling else None

    def canonical(self, spelling: str) -> str | None:
        """Return the usual name of a region of this model or of the preset, which a later model may have."""
        key = label_key(spelling)
        organs = {label_key(label.organ): label.organ for label in self._preset.classes}
        return (
            self.labels.find(spelling)
            or self._by_key.get(key)
            or self._preset.find(spelling)
            or organs.get(key)
        )

    def find(self, spelling: str | None) -> str | None:
        """A model that knows only "ear" can still use "ear-left"."""
        if not (name := spelling and self.canonical(spelling)) or name in self._by_name:
            return name or None
        organ = next((label.organ for label in self._preset.classes if label.name == name), "")
        return self._by_key.get(label_key(organ))

    def resolve(self, spelling: str) -> str:
        if not (name := self.labels.find(spelling) or self._by_key.get(label_key(spelling))):
            raise EntrepError(
                f'"{spelling[:60]}" is not a region of this model. {suggest(spelling, self.names)}'
            )
        return name

    def with_stored_side(self, chosen: str, stored: str | None) -> str:
        """A model without sides can offer only "ear", and choosing that confirms a stored "ear-left"."""
        if stored and self.side(stored) and self.find(stored) == chosen:
            return self.canonical(stored) or chosen
        return chosen

    def settle(self, stored: str | None, side: str | None, predicted: str | None) -> str | None:
        """Return the stored region, refined or filled in by the prediction. A stored side always wins."""
        name, side = self.find(stored), self.side(stored) or side
        if name is None or (predicted and self.label(predicted).parent == name):
            name = predicted
        if name and side and self.side(name) != side:
            organ = self.label(name).organ
            same_side = (c.name for c in self.labels.classes if self.side(c.name) == side)
            return next((other for other in same_side if self.label(other).organ == organ), name)
        return name

    def sides_differ(self, stored: str | None, side: str | None, predicted: str | None) -> bool:
        """Return whether the stored region, the stored side and the prediction disagree on the side."""
        return len({self.side(stored), side, self.side(predicted)} - {None}) > 1
