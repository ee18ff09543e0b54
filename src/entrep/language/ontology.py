"""Concepts and their wordings, as data. docs/wording.md describes the file."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args

from entrep.core.errors import EntrepError, suggest
from entrep.core.files import digest_of
from entrep.core.settings import StrictModel, parse_document
from entrep.core.textfiles import read_toml

FORMAT = 1
NORMAL, ABNORMAL, NOT_SEEN = "normal", "abnormal", "not-seen"
MASS, HYPERTROPHY, ASYMMETRY, AFTER_SURGERY = "mass", "hypertrophy", "asymmetry", "after-surgery"
SHORT = "short"
LANGUAGES = "en", "vi"
_SEVERITIES = frozenset({"mild", "moderate", "severe", "grade-0"})
# In the order in which a statement is written out.
KINDS = ("sides", "anatomy", "modifiers", "states", "findings")

Role = Literal[
    "negation",
    "negation_after",
    "unseen",
    "hedge",
    "hedge_after",
    "past",
    "past_after",
    "done",
    "removal",
    "plan",
    "alternative",
    "conjunction",
    "affirmation",
    "cause",
    "contrast",
    "exception",
    "comparison",
    "comparative",
    "unlike",
    "likewise",
    "other_side",
    "same_side",
    "pair",
    "preposition",
    "filler",
]


class Synonyms(StrictModel):
    en: tuple[str, ...] = ()
    vi: tuple[str, ...] = ()


class Concept(Synonyms):
    short: tuple[str, ...] = ()
    denials: tuple[str, ...] = ()
    parents: tuple[str, ...] = ()
    site: str | None = None
    means: tuple[str, ...] = ()
    also: tuple[tuple[str, ...], ...] = ()
    excludes: tuple[str, ...] = ()
    # It describes a structure, as redness does, and is not a thing on it, as a polyp is.
    quality: bool | None = None
    # Its side is the way that it points, as for a deviation.
    direction: bool = False
    # The structure after it is its object, as in "blocking the choana".
    transitive: bool = False
    # It takes no side from its neighbours.
    midline: bool = False
    # An organ whose frames show one side.
    paired: bool = False
    # An organ whose parts are seen together, so that they share a side.
    one_view: bool = False
    # A part that the next finding lies beside, not on.
    landmark: bool | None = None
    # A part whose size or grade alone means hypertrophy, as in "tonsils 3+".
    enlarges: bool = False
    # Other organs whose frames show this part.
    seen_from: tuple[str, ...] = ()
    # Wordings that mean this only in its own organ.
    vague: tuple[str, ...] = ()
    # Wordings that mean this only where their clause has no finding.
    incidental: tuple[str, ...] = ()
    # A grade's wordings that name a size, that precede their finding in Vietnamese, and that count things.
    sizes: tuple[str, ...] = ()
    leading: tuple[str, ...] = ()
    amounts: tuple[str, ...] = ()

    @property
    def broader(self) -> tuple[str, ...]:
        return (*self.means, *self.parents, *filter(None, [self.site]))


class _OntologyFile(StrictModel):
    format: int = FORMAT
    anatomy: dict[str, Concept] = {}
    states: dict[str, Concept] = {}
    findings: dict[str, Concept] = {}
    sides: dict[str, Concept] = {}
    modifiers: dict[str, Concept] = {}
    grammar: dict[Role, Synonyms] = {}
    shorthand: dict[str, tuple[str, ...]] = {}
    needs_marks: tuple[str, ...] = ()


def _merged(old: Synonyms | None, new: Synonyms) -> Any:
    """Lists grow, so that an extension adds wordings and never has to repeat them."""
    if old is None:
        return new
    changes = {name: getattr(new, name) for name in new.model_fields_set}
    grown = {
        n: getattr(old, n) + value
        for n, value in changes.items()
        if n != "means" and isinstance(value, tuple)
    }
    return old.model_copy(update=changes | grown)


class Ontology:
    def __init__(self, files: Iterable[tuple[object, Mapping[str, Any]]]) -> None:
        """Take each file's name and table. Later ones extend earlier ones."""
        self.concepts: dict[str, Concept] = {}
        self.kind: dict[str, str] = {}
        self.grammar: dict[Role, Synonyms] = {}
        self.shorthand: dict[str, tuple[str, ...]] = {}
        # The concepts and wordings of every file but the first, which win where a wording is ambiguous.
        self.extensions: set[tuple[str, str]] = set()
        self.needs_marks: set[str] = set()
        self._lineage: dict[str, tuple[str, ...]] = {}
        self._sites: dict[str, str | None] = {}
        self._implied: dict[str, frozenset[str]] = {}
        self._organs: dict[str, str | None] = {}
        self._opposites: dict[str, frozenset[str]] = {}
        self._tables: list[Mapping[str, Any]] = []
        for source, table in files:
            self._tables.append(table)
            self._add(source, table)
            self._check(source)
            self._derive(source)
        self.compounds: dict[str, list[tuple[str, tuple[str, ...]]]] = {}
        for name, concept in self.concepts.items():
            for first, *rest in filter(None, (concept.means, *concept.also)):
                self.compounds.setdefault(first, []).append((name, tuple(rest)))
        self._narrower = {name: set[str]() for name in self.concepts}
        for name, implied in self._implied.items():
            for other in implied:
                self._narrower[other].add(name)
        self.organs = frozenset(name for name in self.concepts if self.organ(name) == name)
        self.leading = {word for concept in self.concepts.values() for word in concept.leading}
        self.amounts = {word for concept in self.concepts.values() for word in concept.amounts}

    @property
    def fingerprint(self) -> str:
        return digest_of(repr(self._tables).encode())

    def _add(self, source: object, table: Mapping[str, Any]) -> None:
        file = parse_document(_OntologyFile, table, source)
        is_extension = bool(self.concepts)
        for kind in KINDS:
            for name, concept in getattr(file, kind).items():
                if self.kind.setdefault(name, kind) != kind:
                    self._release(name, source)
                    self.kind[name] = kind
                if is_extension:
                    self.extensions |= {
                        (name, wording) for wording in (*concept.en, *concept.vi, *concept.short)
                    }
                self.concepts[name] = _merged(self.concepts.get(name), concept)
        for role, words in file.grammar.items():
            self.grammar[role] = _merged(self.grammar.get(role), words)
        self.shorthand |= file.shorthand
        self.needs_marks |= set(file.needs_marks)

    def _release(self, name: str, source: object) -> None:
        """A file may use an id for another kind of concept, as long as nothing is built on the old one."""
        others = self.concepts.values()
        needed = any(name in (*c.broader, *(part for parts in c.also for part in parts)) for c in others)
        if needed or self.kind[name] in ("sides", "states") or name in (HYPERTROPHY, ASYMMETRY):
            raise EntrepError(f'{source}: "{name}" is already among the {self.kind[name]}')
        old = self.concepts[name]
        self.concepts[name] = Concept(en=old.en, vi=old.vi, short=old.short)

    def _check(self, source: object) -> None:
        for name, concept in self.concepts.items():
            if not concept.en and not concept.vi:
                raise EntrepError(f'{source}: "{name}" has no wording. Give it `en` or `vi`.')
            if any(len(parts) < 2 for parts in filter(None, (concept.means, *concept.also))):
                raise EntrepError(f'{source}: "{name}" is made of a single concept. Use `parents` for that.')
            for other in (*concept.broader, *concept.excludes, *(p for parts in concept.also for p in parts)):
                if other not in self.concepts:
                    advice = suggest(other, self.concepts)
                    raise EntrepError(f'{source}: "{name}" refers to "{other}", which is unknown. {advice}')
        for wording, meanings in self.shorthand.items():
            if not meanings:
                raise EntrepError(f'{source}: the shorthand "{wording}" stands for nothing')
            for other in set(meanings) - {*self.concepts, *get_args(Role)}:
                advice = suggest(other, self.concepts)
                raise EntrepError(f'{source}: "{wording}" refers to "{other}", which is unknown. {advice}')

    def _derive(self, source: object) -> None:
        against: dict[str, set[str]] = {name: set(c.excludes) for name, c in self.concepts.items()}
        for name, concept in self.concepts.items():
            for other in concept.excludes:
                against[other].add(name)
        self._opposites = {name: frozenset(others) for name, others in against.items()}
        for name in self.concepts:
            if name in (above := list(self.broader(name))):
                raise EntrepError(f'{source}: "{name}" is its own ancestor')
            self._lineage[name] = (name, *above)
            findings = any(self.kind[other] == "findings" for other in (name, *above))
            self._implied[name] = frozenset({name, *above, *[ABNORMAL] * findings})
            anatomy = [n for n in (name, *above) if self.kind[n] == "anatomy"]
            self._organs[name] = next((n for n in anatomy if not self.concepts[n].parents), None)
            self._sites[name] = max(anatomy, key=lambda n: len([*self.broader(n)]), default=None)

    def broader(self, name: str) -> Iterator[str]:
        """Yield the concept's parts, parents and sites, the nearest first."""
        queue, seen = [name], set()
        for current in queue:
            for other in self.concepts[current].broader:
                if other not in seen:
                    seen.add(other)
                    queue.append(other)
                    yield other

    def implied(self, names: Iterable[str]) -> frozenset[str]:
        """Return all that holds where these concepts do, themselves included."""
        return frozenset().union(*(self._implied[name] for name in names))

    def narrower(self, name: str) -> set[str]:
        """Return all that imply this concept, itself included."""
        return self._narrower[name]

    def name(self, concept: str, language: str = "en") -> str:
        """A concept of an extension may have wordings in one language only."""
        wordings = self.concepts[concept]
        return (getattr(wordings, language) + wordings.en + wordings.vi)[0]

    def organ(self, name: str) -> str | None:
        return self._organs[name]

    def opposites(self, name: str) -> frozenset[str]:
        return self._opposites[name]

    def site(self, name: str) -> str | None:
        """Return the smallest part that the concept implies. Anatomy is its own site."""
        return self._sites[name]

    def named_site(self, name: str) -> str | None:
        """Return the site where the concept's wordings name it: "septal deviation" does, "spur" does not."""
        names_it = self.kind[name] == "anatomy" or any(self.concepts[n].means for n in self._lineage[name])
        return self._sites[name] if names_it else None

    def within(self, part: str, whole: str) -> bool:
        return whole in self._implied[part]

    def nested(self, first: str, second: str) -> bool:
        return self.within(first, second) or self.within(second, first)

    def joins(self, name: str, site: str) -> bool:
        """Do a finding and this very part, not just its organ, make a compound?"""
        parts = {part for _, rest in self.compounds.get(name, ()) for part in rest}
        return any(part != self.organ(site) and self.within(site, part) for part in parts)

    def _inherits(self, name: str, flag: str) -> bool:
        return any(getattr(self.concepts[n], flag) for n in self._lineage.get(name, ()))

    def is_quality(self, name: str) -> bool:
        """Redness is a quality of a structure. A polyp is a thing that lies on or beside it."""
        flags = (self.concepts[n].quality for n in self._lineage[name])
        return next((flag for flag in flags if flag is not None), self.kind[name] == "states")

    def is_direction(self, name: str) -> bool:
        return self._inherits(name, "direction")

    def is_landmark(self, site: str) -> bool:
        return self.concepts[site].landmark is not False and self._inherits(site, "landmark")

    def is_one_view(self, site: str) -> bool:
        return self._inherits(site, "one_view")

    def enlarges(self, site: str) -> bool:
        return self._inherits(site, "enlarges")

    def is_severity(self, name: str) -> bool:
        return not _SEVERITIES.isdisjoint(self._implied[name])

    def is_operation(self, name: str) -> bool:
        return self.within(name, AFTER_SURGERY)

    def is_diagnosis(self, name: str) -> bool:
        return self.within(name, MASS) or self._sites[name] is not None

    def is_treatable(self, name: str) -> bool:
        """Can it be removed, or operated for?"""
        return self.kind[name] == "findings" and (not self.is_quality(name) or bool(self.named_site(name)))

    def is_organ_wide(self, name: str, site: str) -> bool:
        """Reflux beside "left arytenoid" concerns the whole larynx. An asymmetry concerns the part named."""
        is_local = self.is_quality(name) or (self.is_operation(name) and self.concepts[site].midline)
        return self.concepts[name].midline and not is_local

    def takes_side(self, name: str, site: str | None) -> bool:
        """May it take a side that was said of something else?"""
        midline = any(self.concepts[n].midline for n in (name, site) if n in self.concepts)
        return not midline and not self.is_direction(name)


@cache
def built_in() -> tuple[str, dict[str, Any]]:
    concepts, grammar = (read_toml(Path(__file__).with_name(name)) for name in ("ent.toml", "grammar.toml"))
    return "the built-in ontology", concepts | grammar
