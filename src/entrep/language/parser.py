"""A ConText-style parser of ENT reports: triggers, scopes and terminators turn wordings into statements.

ConText (Harkema and others, 2009) scopes negation, hedging and history. Here sides, sites and grades have
scopes too. Each step is a module, called in order by `Parser.read`.
"""

from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any

from entrep.language.certainty import find_certainty
from entrep.language.clauses import split_clauses
from entrep.language.compounds import join_compounds
from entrep.language.ellipsis import EllipsisReader
from entrep.language.lexicon import Lexicon
from entrep.language.mentions import SenseChooser
from entrep.language.observations import find_observations
from entrep.language.ontology import Ontology, built_in
from entrep.language.places import PlaceResolver
from entrep.language.reading import write_reading
from entrep.language.statements import ParsedText
from entrep.language.tokens import tokens


class Parser:
    def __init__(self, ontology: Ontology) -> None:
        self.ontology = ontology
        self._lexicon = Lexicon(ontology)
        self.read = lru_cache(maxsize=65_536)(self._read)

    def _read(self, text: str, organ: str | None = None) -> ParsedText:
        """With the `organ` of the frame that it describes, a nose's "polyp" is a nasal polyp."""
        ontology = self.ontology
        mentions = SenseChooser(self._lexicon.matches(tokens(text)), ontology, organ).mentions()
        clauses = split_clauses(mentions, ontology)
        find_observations(clauses, ontology)
        find_certainty(clauses, ontology)
        EllipsisReader(clauses, ontology).read()
        PlaceResolver(clauses, ontology, organ).resolve()
        join_compounds(clauses, ontology)
        return write_reading(text, clauses, ontology)


@cache
def _built_in_parser() -> Parser:
    return Parser(Ontology([built_in()]))


def parser_with(*extensions: tuple[object, Mapping[str, Any]]) -> Parser:
    """Take each extension's name and table. Building the lexicon is slow, so the plain one is shared."""
    if not any(table for _, table in extensions):
        return _built_in_parser()
    return Parser(Ontology([built_in(), *extensions]))
