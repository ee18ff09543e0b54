"""The concepts that a statement implies."""

from collections.abc import Iterable

from entrep.language.ontology import ABNORMAL, NORMAL, Ontology
from entrep.language.statements import Statement


def is_shown(statement: Statement, ontology: Ontology) -> bool:
    """A past operation stays in view, as a past disease does not."""
    is_operation = statement.concept in ontology.concepts and ontology.is_operation(statement.concept)
    return statement.certainty == "present" or (statement.certainty == "past" and is_operation)


def facts_of(statement: Statement, ontology: Ontology) -> frozenset[str]:
    own = [statement.concept] if statement.concept in ontology.concepts else []
    return ontology.implied([*own, *statement.grades, *filter(None, (statement.site, statement.side))])


def affirmed_place(statement: Statement, ontology: Ontology) -> tuple[str, ...]:
    """Return the site and the side that are in view. A place counts even where its finding is denied."""
    site = statement.site
    if site and not is_shown(statement, ontology):
        if statement.concept == site:
            site = None
        elif statement.concept in ontology.concepts and ontology.site(statement.concept) == site:
            # "No wax" is about an ear, and does not say that the canal is in view.
            site = ontology.organ(site)
    return tuple(filter(None, (site, statement.side)))


def affirmed_concepts(statements: Iterable[Statement], ontology: Ontology) -> frozenset[str]:
    """Return all that the statements imply."""
    found: set[str] = set()
    for statement in statements:
        shown = is_shown(statement, ontology)
        found |= (
            facts_of(statement, ontology) if shown else ontology.implied(affirmed_place(statement, ontology))
        )
    return frozenset(found - {NORMAL} if ABNORMAL in found else found)
