"""The scopes of sites and sides. A side that is in doubt is left unset.

A heading reaches to the next heading. Another side reaches only findings of the same structure, or of the
same ear, since one view shows one ear.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from entrep.language.clauses import AND, BUT, OR, RUN_ON, WITH, Clause, Observation
from entrep.language.ontology import NORMAL, Ontology
from entrep.language.sides import BOTH, OPPOSITE
from entrep.language.tokens import COLON, COMMA, STOP

_NEAR = 6


@dataclass(frozen=True)
class _Scope:
    site: str | None = None
    side: str | None = None
    leads: bool = False
    is_named: bool = True


def _is_plural(clause: Clause) -> bool:
    words = [mention.typed.lower() for mention in clause.of_kind("anatomy") if mention.leads]
    return any(word.endswith("s") and not word.endswith(("us", "is", "ss")) for word in words)


class PlaceResolver:
    """`organ` is that of the frame which the text describes, if that is known."""

    def __init__(self, clauses: Sequence[Clause], ontology: Ontology, organ: str | None) -> None:
        self._clauses = [clause for clause in clauses if clause.observations or clause.is_heading]
        self._ontology, self._frame_organ = ontology, organ
        # The sided heading that a heading of one of its parts stands under.
        self._outer: _Scope | None = None
        self._one_side = len({clause.side for clause in clauses} - {None}) == 1

    def _own_site(self, observation: Observation) -> str | None:
        return None if observation.is_phrase else self._ontology.site(observation.concept)

    def _is_quality(self, observation: Observation) -> bool:
        return observation.is_phrase or self._ontology.is_quality(observation.concept)

    def _describes_structure(self, observation: Observation) -> bool:
        is_relation = not observation.is_phrase and self._ontology.concepts[observation.concept].transitive
        return self._is_quality(observation) and not is_relation

    def _organ(self, site: str | None) -> str | None:
        return site and self._ontology.organ(site)

    def _site_of(self, clause: Clause) -> str | None:
        sites = (o.site or self._own_site(o) for o in clause.observations)
        return next(filter(None, sites), clause.site)

    def _share_trailing_places(self) -> None:
        """In "redness and swelling of the left arytenoid" the place is that of both."""
        ontology = self._ontology
        for n in range(len(self._clauses) - 1, 0, -1):
            before, clause = self._clauses[n - 1], self._clauses[n]
            if not clause.observations or not before.observations or clause.joint in (STOP, COLON, BUT):
                continue
            source, site = clause.observations[0], self._site_of(clause)
            side = source.side or (clause.side if not clause.side_leads else None)
            listed = clause.joint in (AND, OR) or (
                clause.joint == COMMA and source.negated and not clause.has("negation")
            )
            subject = n > 1 and before.joint != STOP and self._clauses[n - 2].site_leads
            for observation in before.observations:
                own = observation.site or self._own_site(observation)
                alike = self._is_quality(observation) and self._is_quality(source) and not subject
                # "Grommet in place and patent on the left" affirms both, though "patent" denies a blockage.
                same_claim = observation.is_absent == source.is_absent or (
                    clause.joint == AND and source.words[0].denied and not self._is_quality(observation)
                )
                same_claim &= observation.concept != NORMAL
                # "Crusts and atrophic turbinates" does not place the crusts, as "crusts on them" would.
                is_adjective = any(m.leads and not m.linked for m in clause.of_kind("anatomy")[:1])
                is_adjective &= self._is_quality(source) and not self._is_quality(observation)
                is_detail = clause.joint == WITH and not subject and not before.side
                is_detail &= any(m.linked for m in clause.mentions if m.is_place)
                is_shared = (listed or alike or is_detail) and same_claim and not is_adjective
                is_shared &= not side or before.side in (None, side)
                if is_shared and not own and source.site and not clause.site_leads:
                    observation.site, observation.site_is_named = source.site, True
                    own = site
                if (
                    not side
                    or before.side
                    or observation.side
                    or not same_claim
                    or (clause.side == BOTH and not listed)
                ):
                    continue

                same_place = (own == site or not site) and (listed or clause.joint == WITH or alike)
                if clause.joint == RUN_ON and own and site and before.joint in (STOP, COMMA) and not subject:
                    same_place |= ontology.is_one_view(own) and self._organ(own) == self._organ(site)
                if same_place and (ontology.takes_side(observation.concept, own) or own == site):
                    observation.side = side

    def _inherit_site(
        self, observation: Observation, clause: Clause, last: _Scope, heading: _Scope
    ) -> str | None:
        ontology, own = self._ontology, self._own_site(observation)
        site, is_thing = last.site, observation.is_phrase or not ontology.is_quality(observation.concept)
        is_apart = clause.joint == OR or (clause.joint == AND and is_thing)
        is_apart |= clause.joint == COMMA and observation.is_phrase
        if site and not observation.is_phrase and ontology.is_organ_wide(observation.concept, site):
            site = self._organ(site)
        elif site and is_apart and not last.is_named and site != heading.site:
            site = self._organ(site)  # In "wax or pus" only the wax is known to be in the canal.
        elif site and clause.joint == STOP and not clause.side:
            site = heading.site if heading.site == site else self._organ(site)
        elif site and site != heading.site and not self._describes_structure(observation):
            beside = ontology.is_landmark(site) or (
                clause.joint == COMMA
                and not (last.leads or observation.is_absent or ontology.concepts[site].midline)
            )
            if beside and clause.joint != OR and not ontology.joins(observation.concept, site):
                site = heading.site if self._organ(heading.site) == self._organ(site) else self._organ(site)
        if own:
            return (
                site
                if site
                and ontology.within(site, own)
                and not ontology.named_site(observation.concept)
                and not observation.is_absent
                else own
            )
        return site

    def _reaches(self, last: _Scope, observation: Observation, clause: Clause) -> bool:
        """Does the side of the clause before hold for this observation too?"""
        ontology, site = self._ontology, observation.site
        if site and last.site and self._organ(site) != self._organ(last.site):
            return False
        one_ear = bool(site and ontology.is_one_view(site)) and last.side != BOTH
        if clause.joint == STOP:
            return one_ear and self._one_side
        if one_ear or (
            clause.has("hedge") and (not site or not last.site or ontology.nested(site, last.site))
        ):
            return True
        if observation.site_is_named or (
            not observation.is_phrase and ontology.named_site(observation.concept)
        ):
            listed = clause.joint in (AND, OR) and last.leads and not clause.site_leads
            return site == last.site and (clause.joint in (WITH, RUN_ON, OR) or listed)
        same = not site or not last.site or ontology.within(site, last.site)
        is_attribute = self._is_quality(observation) or observation.is_absent
        return same and (last.leads or clause.joint != COMMA or is_attribute)

    def _covers(self, heading: _Scope, site: str | None) -> bool:
        if not site or not heading.site:
            return True
        one_ear = self._organ(site) == self._organ(heading.site) and self._ontology.is_one_view(site)
        return one_ear or self._ontology.within(site, heading.site)

    def _is_topic(self, clause: Clause) -> bool:
        """ "Left ear …" opens a heading of its own. The adjective of "left nasal polyp" does not."""
        named = clause.of_kind("anatomy")[:1]
        is_organ = any(
            self._organ(m.meaning) == m.meaning and not m.typed.lower().endswith("al") for m in named
        )
        return clause.side_leads and clause.site_leads and is_organ

    def _next_heading(self, clause: Clause, heading: _Scope) -> _Scope:
        site = self._site_of(clause)
        if clause.is_heading:
            if heading.side and not heading.site and not clause.side:
                return _Scope(site, heading.side, True)
            is_part = bool(site and site != self._organ(site)) and self._covers(heading, site)
            if clause.side is None and is_part and not _is_plural(clause):
                self._outer = self._outer or heading
            if (
                clause.side is None
                and self._outer
                and site != self._organ(site)
                and self._covers(self._outer, site)
            ):
                return _Scope(site, self._outer.side, True)
            self._outer = None
            return _Scope(site or heading.site, clause.side, True)
        if self._is_topic(clause):
            self._outer = None
            return _Scope(self._organ(site), clause.side, True)
        directed = any(
            not o.is_phrase and self._ontology.is_direction(o.concept) for o in clause.observations
        )
        if site and heading.site and self._organ(site) != self._organ(heading.site):
            self._outer = None
            return _Scope()
        if clause.side and clause.side != heading.side and not directed:
            self._outer = None
            return _Scope(heading.site)
        if site and self._outer and not self._covers(heading, site):
            return self._outer
        return _Scope(heading.site or self._organ(site), heading.side) if heading.side else heading

    def _is_doubtful(self, number: int, side_leads: bool) -> bool:
        """After "red on the left, pale on the right," or between the two, a finding may be of either side."""
        if self._clauses[number].joint != COMMA:
            return False
        start, end = number, number + 1
        while start > max(number - _NEAR, 0) and self._clauses[start].joint != STOP:
            start -= 1
        while end < min(number + _NEAR, len(self._clauses)) and self._clauses[end].joint not in (STOP, BUT):
            end += 1
        before = [clause for clause in self._clauses[start:number] if clause.side]
        after = [clause for clause in self._clauses[number + 1 : end] if clause.side]
        if len({clause.side for clause in before}) > 1:
            described = [m for o in before[-1].observations for m in o.words if m.kind == "anatomy"]
            subjects = described + [m for m in before[-1].mentions if m.is_observed]
            is_elliptical = all(m.leads is None for m in subjects)
            return is_elliptical or not side_leads
        return not side_leads and bool(after) and not after[0].side_leads

    def _first_organ(self) -> str | None:
        return next(filter(None, (self._organ(self._site_of(clause)) for clause in self._clauses)), None)

    def resolve(self) -> None:
        self._share_trailing_places()
        ontology, heading = self._ontology, _Scope()
        last = _Scope(self._frame_organ or self._first_organ())
        side_leads = False
        for number, clause in enumerate(self._clauses):
            heading = self._next_heading(clause, heading)
            if clause.is_heading:
                last, side_leads = _Scope(heading.site or self._organ(last.site), None, True), True
                continue
            after_side = (
                number > 0 and self._clauses[number - 1].is_heading and not self._clauses[number - 1].site
            )
            for observation in clause.observations:
                if not observation.site:
                    observation.site = self._inherit_site(observation, clause, last, heading)
                site, concept = observation.site, observation.concept
                if clause.side:
                    alone = len(clause.named) == 1 and clause.side in OPPOSITE
                    if alone or observation.is_phrase or not ontology.concepts[concept].midline:
                        observation.side = clause.side
                elif observation.side or clause.has("unknown_side"):
                    continue
                elif not ontology.takes_side(concept, site):
                    is_same = (
                        clause.joint == WITH and site == last.site and ontology.takes_side(concept, None)
                    )
                    is_direction = after_side and ontology.is_direction(concept)
                    observation.side = heading.side if is_direction else last.side if is_same else None
                elif heading.side and self._covers(heading, site):
                    observation.side = heading.side
                elif last.side and not _is_plural(clause) and not self._is_doubtful(number, side_leads):
                    reaches = self._reaches(_Scope(last.site, last.side, side_leads), observation, clause)
                    observation.side = last.side if reaches else None
            final = (clause.named or clause.observations)[0]
            names_site = final.site_is_named or final.site != last.site
            side_leads = clause.side_leads if clause.side else side_leads
            is_subject = clause.site_leads or bool(final.site and ontology.enlarges(final.site))
            leads = is_subject if names_site else last.leads
            following = self._clauses[number + 1 : number + 2]
            # The way that a septum bends is not the side of the redness that is listed after it.
            is_direction = not final.is_phrase and ontology.is_direction(final.concept)
            ends = is_direction and any(c.joint == COMMA and not c.of_kind("anatomy") for c in following)
            ends &= all(map(self._is_quality, (o for c in following for o in c.observations)))
            is_named = final.site != self._own_site(final) or final.site == clause.site
            last = _Scope(final.site or last.site, None if ends else final.side, leads, is_named)
        self._share_one_view()

    def _share_one_view(self) -> None:
        """In "drum dull, retracted (left)" the one side that is named is that of the whole sentence."""
        side = None
        for clause in reversed(self._clauses if self._one_side else []):
            in_view = [o for o in clause.observations if o.site and self._ontology.is_one_view(o.site)]
            if clause.side:
                is_shared = clause.side != BOTH or clause.joint in (WITH, RUN_ON)
                trails = not clause.side_leads or (clause.joint == RUN_ON and clause.has("done"))
                side = clause.side if in_view and trails and is_shared else None
            elif side and not _is_plural(clause):
                for observation in in_view:
                    observation.side = observation.side or side
            side = None if clause.joint in (STOP, BUT) or (side == BOTH and clause.joint == COMMA) else side
