"""The concepts that a statement implies."""

from collections.abc import Iterable
from dataclasses import replace

from entrep.language.ontology import ABNORMAL, NORMAL, Ontology
from entrep.language.statements import Statement


def is_shown(statement: Statement, ontology: Ontology) -> bool:
    """A past operation stays in view, as a past disease does not."""
    is_operation = statement.concept in ontology.concepts and ontology.is_operation(statement.concept)
    return statement.certainty == "present" or (statement.certainty == "past" and is_operation)


def place_facts(statement: Statement, ontology: Ontology) -> frozenset[str]:
    return ontology.implied(filter(None, (statement.site, statement.side)))


def facts_of(statement: Statement, ontology: Ontology) -> frozenset[str]:
    own = [statement.concept] if statement.concept in ontology.concepts else []
    return ontology.implied([*own, *statement.grades]) | place_facts(statement, ontology)


def affirmed_concepts(statements: Iterable[Statement], ontology: Ontology) -> frozenset[str]:
    """Return all that the statements imply. A place counts even where its finding is denied."""
    found: set[str] = set()
    for statement in statements:
        if is_shown(statement, ontology):
            found |= facts_of(statement, ontology)
        elif statement.site and statement.concept != statement.site:
            own = ontology.site(statement.concept) if statement.concept in ontology.concepts else None
            # "No wax" is about an ear, and does not say that the canal is in view.
            site = ontology.organ(statement.site) if own == statement.site else statement.site
            found |= place_facts(replace(statement, site=site), ontology)
        elif statement.side:
            found |= ontology.implied([statement.side])
    return frozenset(found - {NORMAL} if ABNORMAL in found else found)
