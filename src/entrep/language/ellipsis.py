"""Read the clauses that name no finding: headings, stray grades and places, and "but the left does not"."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from entrep.language.certainty import apply_trigger, trigger_of
from entrep.language.clauses import AND, BUT, OR, RUN_ON, WITH, Clause, Observation
from entrep.language.mentions import Mention
from entrep.language.ontology import ASYMMETRY, HYPERTROPHY, NORMAL, Ontology
from entrep.language.sides import BOTH, OPPOSITE
from entrep.language.tokens import COLON, COMMA, STOP

_LOOK_AHEAD = 8


class EllipsisReader:
    def __init__(self, clauses: Sequence[Clause], ontology: Ontology) -> None:
        self._clauses, self._ontology = clauses, ontology
        self._previous: Clause | None = None
        self._sentence: list[Clause] = []
        self._earlier: list[Clause] = []
        self._sided: deque[Clause] = deque(maxlen=_LOOK_AHEAD)
        self._under_side = False

    def _same_organ(self, first: str | None, second: str | None) -> bool:
        return not first or not second or self._ontology.organ(first) == self._ontology.organ(second)

    def _nested(self, first: str | None, second: str | None) -> bool:
        return not first or not second or self._ontology.nested(first, second)

    def _copy(self, observations: Sequence[Observation], source: Clause, clause: Clause) -> None:
        """Say the same of the clause's own place."""
        is_broader = bool(clause.site and source.site and self._ontology.within(source.site, clause.site))
        keeps_site = not clause.site or (is_broader and bool(clause.side or clause.joint != AND))
        for observation in observations:
            own = self._ontology.site(observation.concept) if not observation.is_phrase else None
            if not self._same_organ(own, clause.site):
                continue
            copy = replace(observation, grades=[*observation.grades], denied_grades=[], side=None)
            if not keeps_site:
                copy.site, copy.site_is_named = clause.site, True
            clause.observations.append(copy)
        if keeps_site:
            clause.site = source.site or clause.site

    def _qualify(self, observations: Sequence[Observation], clause: Clause) -> None:
        grades = clause.of_kind("modifiers")
        triggers = [trigger for mention in clause.mentions if (trigger := trigger_of(mention))]
        for observation in observations:
            if grades and "negation" in triggers:
                observation.denied_grades += grades
                continue
            observation.grades += grades
            for trigger in triggers:
                apply_trigger(trigger, observation, self._ontology)

    def _gradable(self, clause: Clause) -> list[Observation]:
        found = clause.named or clause.observations
        return ([o for o in found if o.grades] or found)[-1:]

    def _stray_grade(self, clause: Clause, following: Clause | None) -> None:
        """ "Otitis media, acute" looks back, and "small, central perforation" ahead."""
        grades = clause.of_kind("modifiers")
        ahead = following and following.observations and following.joint in (COMMA, AND, OR)
        leading = following and following.mentions[0].kind == "modifiers" and following.mentions[0].leads
        previous = self._previous
        if previous and previous.observations and not (grades and ahead and leading and grades[0].leads):
            affirmed = [o for o in previous.observations if not o.is_absent]
            # In "exudate, ?strep" only the grade is in doubt, and a grade has no certainty.
            if not grades or (affirmed and not clause.has("hedge", "hedge_after")):
                self._qualify(
                    self._gradable(replace(previous, observations=affirmed) if grades else previous), clause
                )
        elif previous and previous.is_heading and clause.joint != STOP and not ahead:
            previous.mentions += grades
        elif following and following.observations and (grades or following.joint == COLON):
            self._qualify((following.named or following.observations)[:1], clause)

    def _compare(self, clause: Clause) -> None:
        """ "Worse on the left" says that the finding before it is on both sides."""
        previous = self._previous
        if previous and previous.observations and self._nested(previous.site, clause.site):
            if previous.side != clause.side and not previous.observations[-1].is_absent:
                self._look_back(replace(clause, side=None), [previous])
                previous.side = BOTH
            clause.side = clause.site = None
        elif clause.of_kind("modifiers"):
            self._describe(clause)
        elif clause.has("comparison"):
            clause.observations = [Observation(ASYMMETRY, [Mention(ASYMMETRY, "findings")], site=clause.site)]
            clause.side = None

    def _side_so_far(self, previous: Clause) -> str | None:
        """In "right ear: pus with a perforation, left ear dry" the perforation has a side already."""
        earlier = (c.side for c in reversed(self._sided) if self._same_organ(c.site, previous.site))
        return next(filter(None, (previous.side, *(o.side for o in previous.observations), *earlier)), None)

    def _restates(self, previous: Clause, clause: Clause) -> bool:
        """A structure with a grade of its own, as in "left cord compensatory", repeats no finding."""
        ontology, grades = self._ontology, [m.meaning for m in clause.of_kind("modifiers")]
        if not previous.observations or not self._nested(previous.site, clause.site):
            return False
        if grades and any(o.words[0].kind == "states" for o in previous.observations[-1:]):
            return False
        is_small = any(m.is_size and m.meaning == "mild" for m in clause.mentions)
        if is_small and any(HYPERTROPHY in ontology.implied([o.concept]) for o in previous.named):
            clause.site = clause.site or previous.site
            return False
        if not clause.side:
            return previous.site is None or not grades
        if clause.site:
            return all(map(ontology.is_severity, grades)) or self._side_so_far(previous) is None
        is_new = clause.joint == STOP and not all(map(ontology.is_severity, grades))
        return not (is_new or any(map(ontology.is_quality, grades))) or self._side_so_far(previous) in (
            None,
            BOTH,
        )

    def _restate(self, previous: Clause, clause: Clause) -> None:
        """ "(T) độ III", "the left does not" and "right too" repeat the finding before them."""
        said = previous.observations if clause.has("likewise") else self._gradable(previous)
        grades = [grade.meaning for grade in clause.of_kind("modifiers")]
        is_graded = bool(grades)
        if said[-1].words[0].denied and not all(map(self._ontology.is_severity, grades)):
            # In "tube patent on the left, extruded on the right" it is the tube that is extruded.
            things = [o for c in self._sentence for o in c.named if not o.is_absent]
            said = things[-1:] or said
        if not self._side_so_far(previous) and not clause.has("negation", "likewise"):
            self._qualify(said, clause)
            self._look_back(clause, [previous])
        elif not clause.side or clause.side == previous.side:
            if clause.joint != STOP and not clause.has("negation"):
                self._qualify(said, clause)
        else:
            self._copy(said, previous, clause)
            for copy in clause.observations if not clause.has("likewise") else ():
                copy.grades = []
                if is_graded:
                    copy.negated = copy.words[0].denied
            self._qualify(clause.observations, clause)

    def _describe(self, clause: Clause) -> None:
        """A structure with a grade, such as "canal dry", is an observation of its own."""
        grades, named = (
            clause.of_kind("modifiers"),
            clause.of_kind("anatomy") or [Mention(clause.site or "", "anatomy")],
        )
        if grades and clause.site and not clause.has("negation"):
            clause.observations = [
                Observation(clause.site, named, len(clause.mentions), grades=grades, site=clause.site)
            ]
        elif clause.side and clause.side_leads:
            # Whatever follows is no longer about the side before.
            clause.is_heading = True

    def _look_back(self, place: Clause, clauses: Sequence[Clause], directions: bool = True) -> None:
        """Give a trailing place to the clauses before it, as far back as they have no side."""
        for distance, clause in enumerate(reversed(clauses)):
            if clause.side or not self._same_organ(clause.site, place.site):
                break
            clause.site = clause.site or place.site
            for observation in clause.observations:
                own = observation.site or (
                    not observation.is_phrase and self._ontology.site(observation.concept)
                )
                if own and not self._same_organ(own, place.site):
                    return
                if place.site and (not own or self._ontology.within(place.site, own)):
                    observation.site, observation.site_is_named = place.site, True
                if self._ontology.takes_side(observation.concept, observation.site) or (
                    directions and not distance and not place.site
                ):
                    observation.side = observation.side or place.side

    def _shared_predicate(self, number: int) -> Clause | None:
        """Return the clause whose finding also holds here, as in "canal and drum normal"."""
        clause = self._clauses[number]
        for later in self._clauses[number + 1 : number + _LOOK_AHEAD]:
            opposite = clause.side in OPPOSITE and later.side == OPPOSITE[clause.side]
            beside = not self._nested(clause.site, later.site) and self._same_organ(clause.site, later.site)
            beside |= not self._nested(clause.site, later.site) and any(
                o.concept == NORMAL for o in later.observations
            )
            if later.joint not in (AND, OR) and not (later.joint in (COMMA, RUN_ON) and (opposite or beside)):
                return None
            if later.observations:
                return later if later.site_leads or later.side_leads else None
        return None

    def _place(self, number: int, following: Clause | None) -> None:
        clause, previous = self._clauses[number], self._previous
        previous = previous if previous and previous.observations and clause.joint != STOP else None
        if following and following.joint in (AND, OR) and not following.observations and not previous:
            clause.site = clause.site or following.site
        if following and (following.joint == COLON or (following.joint == WITH and not previous)):
            clause.is_heading = True
        elif (shared := self._shared_predicate(number)) and not (previous and clause.joint in (AND, OR)):
            self._copy(shared.observations, shared, clause)
            clause.site_leads, clause.side_leads = bool(clause.site), bool(clause.side)
            clause.side = clause.side or (shared.side if shared.mentions[0].kind != "sides" else None)
        elif previous and self._relocates(previous, clause):
            for observation in previous.observations:
                observation.site, observation.site_is_named = clause.site, True
        elif previous and self._extends(previous, clause, following):
            if (
                clause.site
                and (not previous.site or self._ontology.within(clause.site, previous.site))
                and clause.side
            ):
                self._look_back(replace(clause, side=None), [replace(previous, side=None)])
            self._copy(previous.observations, previous, clause)
            # In "mủ khe giữa và khe trên phải" the side closes the list.
            if not previous.side and clause.mentions[-1].kind == "sides" and clause.of_kind("anatomy"):
                self._look_back(replace(clause, site=None, mentions=[]), [previous], directions=False)
        elif self._trails(clause, following):
            self._look_back(clause, self._sentence or self._earlier)
            clause.is_heading = bool(
                clause.site and following and following.observations and following.joint != STOP
            )
            self._sentence, self._earlier = [], []
            return
        else:
            clause.is_heading = True
        self._under_side |= clause.is_heading and clause.side is not None

    def _relocates(self, previous: Clause, clause: Clause) -> bool:
        """ "Grommet, lying in the canal" is not in its usual place."""
        is_unplaced = not previous.of_kind("anatomy") and not previous.site and clause.joint == COMMA
        sites = [self._ontology.site(o.concept) for o in previous.named]
        is_near = any(sites) and all(self._same_organ(site, clause.site) for site in sites)
        return is_unplaced and is_near and clause.mentions[0].linked and not clause.side

    def _extends(self, previous: Clause, clause: Clause, following: Clause | None) -> bool:
        """Is this one more place of the finding before, as in "pus in the middle meatus and the choana"?"""
        opposite = clause.side in OPPOSITE and previous.side == OPPOSITE[clause.side]
        beside = not self._nested(previous.site, clause.site)
        if clause.joint in (AND, OR):
            return opposite or beside or bool(previous.site and clause.site and previous.site != clause.site)
        if clause.joint in (BUT, WITH):
            return False
        if opposite:
            is_last = following is None or following.joint == STOP or following.site_leads
            return is_last and not previous.side_leads and self._nested(previous.site, clause.site)
        listed = not previous.site_leads and bool(previous.of_kind("anatomy"))
        return beside and listed and self._same_organ(previous.site, clause.site)

    def _trails(self, clause: Clause, following: Clause | None) -> bool:
        before = self._sentence or self._earlier
        # After "right: wax," a side that more text follows opens the other side's part.
        opens = bool(self._sided and clause.side and following and following.joint != STOP)
        if (
            self._under_side
            or opens
            or clause.joint == OR
            or not before
            or before[-1].side
            or not self._same_organ(before[-1].site, clause.site)
        ):
            return False
        return bool(self._sentence) or not self._clauses[-1].observations or following is None

    def _awaits_finding(self, clause: Clause, following: Clause) -> bool:
        """In "mild left and severe right retraction" the finding comes once, at the end."""
        grades = [grade.meaning for grade in clause.of_kind("modifiers")]
        is_graded = bool(grades) and all(map(self._ontology.is_severity, grades))
        is_twin = following.joint == AND and following.side == OPPOSITE.get(clause.side or "", "")
        return is_graded and is_twin and not clause.site and bool(following.observations)

    def _is_qualified(self, clause: Clause) -> bool:
        """In "a mass that extends to the lateral wall" the modifier is only a part of the place."""
        ontology, grades = self._ontology, [m.meaning for m in clause.of_kind("modifiers")]
        if clause.joint == AND and clause.site and not clause.side:
            grades = [grade for grade in grades if ontology.is_severity(grade) or ontology.is_quality(grade)]
        return bool(grades) or clause.has("likewise") or any(map(trigger_of, clause.mentions))

    def read(self) -> None:
        for number, clause in enumerate(self._clauses):
            following = self._clauses[number + 1] if number + 1 < len(self._clauses) else None
            if clause.joint == STOP and self._sentence:
                self._earlier, self._sentence = [*self._earlier[-_LOOK_AHEAD:], *self._sentence], []
            qualified = self._is_qualified(clause)
            if clause.observations:
                _compare_within(clause)
            elif clause.side and clause.has("comparison", "comparative"):
                self._compare(clause)
            elif not clause.side and not clause.site:
                self._stray_grade(clause, following)
                if not self._previous or self._previous.observations:
                    continue
            elif qualified and self._previous and self._restates(self._previous, clause):
                self._restate(self._previous, clause)
            elif qualified and following and self._awaits_finding(clause, following):
                self._copy(self._gradable(following), following, clause)
                for copy in clause.observations:
                    copy.grades = clause.of_kind("modifiers")
            elif qualified:
                self._describe(clause)
            else:
                self._place(number, following)
            previous = self._previous
            if clause.side:
                self._sided.append(clause)
            if clause.observations:
                self._sentence.append(clause)
            if clause.observations or clause.is_heading or not previous:
                # "Left:" leaves the finding before it open to be restated.
                is_side = not clause.observations and not clause.site and previous is not None
                self._previous = previous if is_side else clause
            elif not self._nested(previous.site, clause.site):
                self._previous = clause


def _compare_within(clause: Clause) -> None:
    """ "Polyps R>L" and "worse on the left" are on both sides. "Left tonsil larger than right" is not."""
    if clause.side and not clause.side_leads:
        roles = [mention.role or mention.kind for mention in clause.mentions]
        if "comparison" in roles or "comparative" in roles[: roles.index("sides")]:
            clause.side = BOTH
