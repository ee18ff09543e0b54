"""Join a finding with its site, its grades and its neighbours into the concept that they spell."""

from collections.abc import Iterator

from entrep.language.clauses import Clause, Observation
from entrep.language.ontology import ABNORMAL, AFTER_SURGERY, NORMAL, Ontology

_NO_GRADE = "grade-0"


def _ways(
    head: Observation, clause: Clause, said: frozenset[str], ontology: Ontology
) -> Iterator[tuple[int, str, tuple[str, ...]]]:
    """Yield each compound with its parts, after its distance: how much broader than the site they are."""
    around = [head.site, *ontology.broader(head.site)] if head.site else []
    others = {
        o.concept for o in clause.named if (o.is_absent, o.certainty) == (head.is_absent, head.certainty)
    }
    others |= {grade.meaning for grade in head.grades}
    for name, parts in ontology.compounds.get(head.concept, ()):
        site = ontology.site(name)
        # A polyp of the epiglottis is in the larynx, and yet no vocal polyp.
        elsewhere = head.site_is_named and head.site and site and not ontology.nested(head.site, site)
        if elsewhere and head.site not in parts:
            continue
        if all(part in around or part in others for part in parts) and not ontology.opposites(name) & said:
            yield sum(around.index(part) for part in parts if part in around), name, parts


def _join(head: Observation, clause: Clause, said: frozenset[str], ontology: Ontology) -> None:
    while way := min(_ways(head, clause, said, ontology), key=lambda way: way[0], default=None):
        _, head.concept, parts = way
        for other in [o for o in clause.named if o is not head and o.concept in parts]:
            head.words, head.grades = head.words + other.words, head.grades + other.grades
            clause.observations = [o for o in clause.observations if o is not other]
        head.words = head.words + [grade for grade in head.grades if grade.meaning in parts]
        head.grades = [grade for grade in head.grades if grade.meaning not in parts]
        site = ontology.site(head.concept)
        # An attic perforation stays in the attic, though the eardrum is not a part of it.
        stays = site and head.site and not ontology.within(site, head.site)
        if site and not (
            stays
            and (ontology.within(str(head.site), site) or (parts == (head.site,) and head.site_is_named))
        ):
            head.site = site


def _absorb(clause: Clause, ontology: Ontology) -> None:
    """ "Khối polyp" is one finding: a broader word gives its grades to the narrower one beside it."""
    for broad in clause.named:
        for other in clause.named:
            alike = (other.is_absent, other.certainty) == (broad.is_absent, broad.certainty)
            narrower = broad.concept in ontology.implied([other.concept]) and other is not broad
            if (
                narrower
                and (alike or broad.concept in (ABNORMAL, AFTER_SURGERY))
                and not (broad.is_absent and broad.concept != other.concept)
            ):
                other.grades = other.grades + broad.grades
                clause.observations = [o for o in clause.observations if o is not broad]
                break


def join_compounds(clauses: list[Clause], ontology: Ontology) -> None:
    """ "Inflamed", "middle ear" and "long-standing" become chronic otitis media."""
    affirmed = {o.concept for clause in clauses for o in clause.named if not o.is_absent}
    said = ontology.implied(affirmed)
    for clause in clauses:
        _absorb(clause, ontology)
        for head in clause.named:
            if any(head is o for o in clause.observations):
                _join(head, clause, said, ontology)
        _absorb(clause, ontology)
        for head in clause.named:
            if any(grade.meaning == _NO_GRADE for grade in head.grades) and head.concept != NORMAL:
                head.negated, head.grades = True, []
