"""Three-valued entailment between statements: a record agrees with one, contradicts it, or is silent."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from entrep.language.ontology import ABNORMAL, NORMAL, Ontology
from entrep.language.sides import BOTH, OPPOSITE
from entrep.language.statements import PHRASE, Statement


def is_shown(statement: Statement, ontology: Ontology) -> bool:
    """A past operation stays in view, as a past disease does not."""
    is_operation = statement.concept in ontology.concepts and ontology.is_operation(statement.concept)
    return statement.certainty == "present" or (statement.certainty == "past" and is_operation)


def _place_facts(statement: Statement, ontology: Ontology) -> frozenset[str]:
    return ontology.implied(filter(None, (statement.site, statement.side)))


def _facts(statement: Statement, ontology: Ontology) -> frozenset[str]:
    own = [statement.concept] if statement.concept in ontology.concepts else []
    return ontology.implied([*own, *statement.grades]) | _place_facts(statement, ontology)


def affirmed_concepts(statements: Iterable[Statement], ontology: Ontology) -> frozenset[str]:
    """Return all that the statements imply. A place counts even where its finding is denied."""
    found: set[str] = set()
    for statement in statements:
        if is_shown(statement, ontology):
            found |= _facts(statement, ontology)
        elif statement.site and statement.concept != statement.site:
            own = ontology.site(statement.concept) if statement.concept in ontology.concepts else None
            # "No wax" is about an ear, and does not say that the canal is in view.
            site = ontology.organ(statement.site) if own == statement.site else statement.site
            found |= _place_facts(replace(statement, site=site), ontology)
        elif statement.side:
            found |= ontology.implied([statement.side])
    return frozenset(found - {NORMAL} if ABNORMAL in found else found)


class StatementMatcher:
    """Answers for one record. `side` is the frame's own, if it has one."""

    def __init__(self, statements: Sequence[Statement], ontology: Ontology, side: str | None = None) -> None:
        self._statements, self._ontology, self._side = statements, ontology, side
        self._shown = [s for s in statements if is_shown(s, ontology)]
        self._absent = [s for s in statements if s.certainty == "absent"]

    @cached_property
    def present(self) -> frozenset[str]:
        ontology = self._ontology
        return affirmed_concepts(self._statements, ontology)

    @cached_property
    def _organs(self) -> set[str]:
        return {name for name in self.present if self._ontology.organ(name) == name}

    def _holds(self, concept: str, facts: frozenset[str]) -> bool:
        parts = self._ontology.concepts[concept].means
        return concept in facts or (bool(parts) and all(self._holds(part, facts) for part in parts))

    def _is_kind(self, ours: Statement, asked: Statement) -> bool:
        """Is our finding the one that is asked about, or a kind of it, wherever it lies?"""
        if asked.concept.startswith(PHRASE):
            words = set(asked.concept.removeprefix(PHRASE).split())
            return ours.concept.startswith(PHRASE) and words <= set(ours.concept.removeprefix(PHRASE).split())
        return self._holds(asked.concept, _facts(ours, self._ontology))

    def _entails(self, ours: Statement, asked: Statement) -> bool:
        facts = _facts(ours, self._ontology)
        return self._is_kind(ours, asked) and facts >= {
            *asked.grades,
            *filter(None, (asked.site, asked.side)),
        }

    def _overlaps(self, ours: Statement, asked: Statement) -> bool:
        """May the two be about one place?"""
        sites = not ours.site or not asked.site or self._ontology.nested(ours.site, asked.site)
        return sites and OPPOSITE.get(ours.side or "", "") != asked.side

    def _covers(self, ours: Statement, asked: Statement) -> bool:
        """Does what we say of our place hold for all of the place that is asked about?"""
        sites = not ours.site or not asked.site or self._ontology.within(asked.site, ours.site)
        is_organ = asked.site is not None and self._ontology.organ(asked.site) == asked.site
        sites = sites or (is_organ and self._ontology.within(str(ours.site), str(asked.site)))
        return sites and (ours.side in (None, BOTH) or asked.side in (None, ours.side))

    def _rules_out(self, ours: Statement, asked: Statement) -> bool:
        if not self._covers(ours, asked):
            return False
        if ours.certainty == "absent":
            facts = _facts(asked, self._ontology)
            return self._is_kind(asked, ours) and facts >= set(ours.grades)
        if asked.concept.startswith(PHRASE) or ours.concept.startswith(PHRASE):
            return False
        needs = self._ontology.implied([asked.concept])
        return any(self._ontology.opposites(need) & self._ontology.implied([ours.concept]) for need in needs)

    def _differs(self, ours: Statement, asked: Statement) -> bool:
        """Is ours the same finding with another side or grade?"""
        ontology = self._ontology
        rivals = {rival for grade in ontology.implied(asked.grades) for rival in ontology.opposites(grade)}
        other_side = ours.side in OPPOSITE and asked.side == OPPOSITE[ours.side]
        return other_side or bool(rivals & ontology.implied(ours.grades))

    def _is_elsewhere(self, asked: Statement) -> bool:
        organ = asked.site and self._ontology.organ(asked.site)
        sites = {self._ontology.organ(s.site) for s in self._statements if s.site}
        if organ and sites and organ not in sites:
            return True
        directed = asked.concept in self._ontology.concepts and self._ontology.is_direction(asked.concept)
        return not directed and self._side is not None and asked.side == OPPOSITE[self._side]

    def _shows(self, asked: Statement) -> bool | None:
        if asked.concept == NORMAL:
            abnormal = replace(asked, concept=ABNORMAL, grades=())
            for ours in self._shown:
                if self._is_kind(ours, abnormal) and self._overlaps(ours, asked):
                    is_excepted = any(
                        s.concept == NORMAL
                        and s.site == asked.site != ours.site
                        and self._ontology.within(str(s.site), str(ours.site))
                        for s in self._shown
                        if s.site and ours.site
                    )
                    if not is_excepted:
                        return False
            normal = [s for s in self._shown if s.concept == NORMAL]
            return (
                True
                if any(self._covers(ours, asked) and (ours.side or not asked.side) for ours in normal)
                else None
            )
        if any(self._entails(ours, asked) for ours in self._shown):
            return True
        if asked.side == BOTH and all(self._shows(replace(asked, side=side)) for side in OPPOSITE):
            return True
        if self._ontology.kind.get(asked.concept) in ("anatomy", "sides") and not asked.grades:
            places = (
                _place_facts(ours, self._ontology) for ours in self._statements if ours.concept != ours.site
            )
            if any(facts >= {asked.concept, *filter(None, [asked.side])} for facts in places):
                return True
        alike = [s for s in self._statements if s.certainty != "absent" and self._is_kind(s, asked)]
        alike = [s for s in alike if s.certainty != "past" and self._overlaps(replace(s, side=None), asked)]
        if any(not self._differs(ours, asked) for ours in alike):
            return None
        denied = any(self._rules_out(ours, asked) for ours in (*self._absent, *self._shown))
        return False if alike or denied else None

    def fits(self, asked: Statement) -> bool | None:
        """What is suspected or past neither shows a finding nor rules it out."""
        if asked.certainty == "absent" and asked.concept == asked.site:
            said = self.says(asked.concept)
            return None if said is None else not said
        if self._is_elsewhere(asked):
            return False
        if asked.certainty == "absent":
            shows = self._shows(replace(asked, certainty="present"))
            if shows is None or shows:
                return None if shows is None else False
            # A finding on the left does not deny it on the right.
            return any(self._rules_out(ours, asked) for ours in (*self._absent, *self._shown)) or None
        if is_shown(asked, self._ontology):
            return self._shows(asked)
        if any(s.certainty == asked.certainty and self._entails(s, asked) for s in self._statements):
            return True
        return self._shows(asked) if asked.certainty == "suspected" else None

    def says(self, concept: str) -> bool | None:
        ontology = self._ontology
        if concept not in ontology.concepts:
            return self._shows(Statement(concept))
        if concept in self.present:
            return True
        needs = ontology.implied([concept])
        if any(s.certainty == "suspected" and concept in _facts(s, ontology) for s in self._statements):
            return None
        if any(s.concept in needs and not s.grades for s in self._absent):
            return False
        if any(ontology.opposites(need) & self.present for need in needs):
            return False
        return False if self._organs and ontology.organ(concept) not in (None, *self._organs) else None
