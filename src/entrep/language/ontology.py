"""Concepts and their wordings, as data. docs/wording.md describes the file."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, Literal

from entrep.core.errors import EntrepError, suggest
from entrep.core.settings import StrictModel, parse_document
from entrep.core.textfiles import read_toml

FORMAT = 1
NORMAL, ABNORMAL = "normal", "abnormal"
# In the order in which a statement is written out.
KINDS = ("sides", "anatomy", "modifiers", "states", "findings")

Role = Literal[
    "negation", "negation_after", "alternative", "conjunction", "affirmation", "contrast", "filler"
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


def _merged(old: Synonyms | None, new: Synonyms) -> Any:
    """Lists grow, so that an extension adds wordings and never has to repeat them."""
    if old is None:
        return new
    changes = {name: getattr(new, name) for name in new.model_fields_set}
    grown = {n: getattr(old, n) + value for n, value in changes.items() if n not in ("site", "means")}
    return old.model_copy(update=changes | grown)


class Ontology:
    def __init__(self, files: Iterable[tuple[object, Mapping[str, Any]]]) -> None:
        """Take each file's name and table. Later ones extend earlier ones."""
        self.concepts: dict[str, Concept] = {}
        self.kind: dict[str, str] = {}
        self.grammar: dict[Role, Synonyms] = {}
        self._implied: dict[str, frozenset[str]] = {}
        self._organs: dict[str, str | None] = {}
        self._opposites: dict[str, frozenset[str]] = {}
        for source, table in files:
            self._add(source, table)
            self._check(source)

    def _add(self, source: object, table: Mapping[str, Any]) -> None:
        file = parse_document(_OntologyFile, table, source)
        for kind in KINDS:
            for name, concept in getattr(file, kind).items():
                if self.kind.setdefault(name, kind) != kind:
                    raise EntrepError(f'{source}: "{name}" is already among the {self.kind[name]}')
                self.concepts[name] = _merged(self.concepts.get(name), concept)
        for role, words in file.grammar.items():
            self.grammar[role] = _merged(self.grammar.get(role), words)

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
        for name in self.concepts:
            if name in (above := set(self.broader(name))):
                raise EntrepError(f'{source}: "{name}" is its own ancestor')
            findings = any(self.kind[other] == "findings" for other in (name, *above))
            self._implied[name] = frozenset({name, *above, *[ABNORMAL] * findings})
            anatomy = (n for n in (name, *self.broader(name)) if self.kind[n] == "anatomy")
            self._organs[name] = next((n for n in anatomy if not self.concepts[n].parents), None)
            against = (other for other, concept in self.concepts.items() if name in concept.excludes)
            self._opposites[name] = frozenset({*self.concepts[name].excludes, *against})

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

    def name(self, concept: str) -> str:
        return (self.concepts[concept].en + self.concepts[concept].vi)[0]

    def organ(self, name: str) -> str | None:
        return self._organs[name]

    def opposites(self, name: str) -> frozenset[str]:
        return self._opposites[name]


@cache
def built_in() -> tuple[str, dict[str, Any]]:
    return "the built-in ontology", read_toml(Path(__file__).with_name("ent.toml"))
