"""The regions that a library can name: a model's classes, their organs, and their sides."""

from entrep.core.errors import EntrepError, suggest
from entrep.core.labels import DEFAULT_PRESET, Label, LabelSet
from entrep.core.method_cache import cached_method
from entrep.core.names import label_key
from entrep.language.parser import Parser
from entrep.language.records import ParsedRecord

SIDES = ("left", "right")
_ANSWERS_KEPT = 1024


def _with_organs(labels: LabelSet) -> dict[str, Label]:
    classes = {label.name: label for label in labels.classes}
    return classes | {c.organ: Label(name=c.organ) for c in labels.classes if c.organ not in classes}


class RegionNames:
    """`names` are the model's classes and their organs. A record can hold more: a model that knows only
    "ear" does not stop anyone from recording "ear-left" or "throat". Those are `recordable`.

    `expected` are the regions of a complete examination.
    """

    def __init__(self, labels: LabelSet, parser: Parser) -> None:
        self.labels, self._preset, self._parser = labels, LabelSet.load(DEFAULT_PRESET), parser
        own, preset = _with_organs(labels), _with_organs(self._preset)
        self._by_name = preset | own
        self._by_key = {label_key(name): name for name in (*preset, *own)}
        self.names = [*own]
        self.expected = [*(self._preset if own.keys() <= preset.keys() else labels).names]
        self.recordable = [*dict.fromkeys([*self.expected, *(preset if own.keys() & preset else ()), *own])]
        self._sides = {
            name: next(iter(ParsedRecord.read(parser, (), label).present & set(SIDES)), None)
            for name, label in self._by_name.items()
        }

    def label(self, name: str) -> Label:
        return self._by_name[name]

    def stored_label(self, spelling: str | None) -> Label | None:
        """A stored `nose-left` is a nose, even for a model that knows no noses."""
        name = self.find(spelling) or self.canonical(spelling)
        return self.label(name) if name else None

    def excluded_states(self, name: str) -> dict[str, str]:
        """Map each state that the region rules out to its own, such as open cords to closed ones."""
        ontology = self._parser.ontology
        present = ParsedRecord.read(self._parser, (), self.label(name)).present
        states = sorted(concept for concept in present if ontology.kind.get(concept) == "states")
        return {other: state for state in states for other in ontology.opposites(state)}

    def side(self, spelling: str | None) -> str | None:
        return self._sides.get(self.canonical(spelling) or "")

    def parts(self, organ: str) -> list[str]:
        """Return the regions of an organ, such as its two sides."""
        return [name for name in self.recordable if self.label(name).parent == organ]

    @cached_method(_ANSWERS_KEPT)
    def canonical(self, spelling: str | None) -> str | None:
        """Return the usual name of a region of this model or of the preset, which a later model may have."""
        if not spelling or spelling in self.names:
            return spelling or None
        return (
            self.labels.find(spelling) or self._by_key.get(label_key(spelling)) or self._preset.find(spelling)
        )

    @cached_method(_ANSWERS_KEPT)
    def find(self, spelling: str | None) -> str | None:
        """Return the model's name for a region. One that knows only "ear" can still use "ear-left"."""
        name = self.canonical(spelling)
        return name and next((near for near in (name, self.label(name).organ) if near in self.names), None)

    def resolve(self, spelling: str) -> str:
        if (name := self.canonical(spelling)) is None or name not in self.recordable:
            raise EntrepError(
                f'"{spelling[:60]}" is not a region of this model. {suggest(spelling, self.recordable)}'
            )
        return name

    def with_stored_side(self, chosen: str, stored: str | None) -> str:
        """With a model that has no sides, choosing its "ear" confirms a stored "ear-left"."""
        if stored and self.side(stored) and self.find(stored) == chosen:
            return self.canonical(stored) or chosen
        return chosen

    @cached_method(_ANSWERS_KEPT)
    def settle(self, stored: str | None, side: str | None, predicted: str | None) -> str | None:
        """Return the stored region, refined or filled in by the prediction. A stored side always wins."""
        name, side = self.canonical(stored), self.side(stored) or side
        if name is None or (predicted and self.label(predicted).parent == name):
            name = predicted
        if name and side and self.side(name) != side:
            return next(
                (part for part in self.parts(self.label(name).organ) if self.side(part) == side), name
            )
        return name

    def sides_differ(self, stored: str | None, side: str | None, predicted: str | None) -> bool:
        """Return whether the stored region, the stored side and the prediction disagree on the side."""
        return len({self.side(stored), side, self.side(predicted)} - {None}) > 1
