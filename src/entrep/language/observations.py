"""Find a clause's findings and states, and give each its own grades and the site that the clause names."""

from collections.abc import Sequence
from dataclasses import replace

from entrep.language.clauses import Clause, Observation
from entrep.language.mentions import GRAMMAR, UNKNOWN, Mention
from entrep.language.ontology import AFTER_SURGERY, HYPERTROPHY, MASS, NOT_SEEN, Ontology
from entrep.language.statements import PHRASE
from entrep.language.tokens import COLON


def _as_finding(mention: Mention, concept: str, ontology: Ontology) -> Mention:
    return replace(mention, meaning=concept, kind=ontology.kind[concept])


def _deepest(sites: Sequence[str], ontology: Ontology) -> str | None:
    """Return the first site, or a part of it that is named later."""
    deepest = None
    for site in sites:
        deepest = site if deepest is None or ontology.within(site, deepest) else deepest
    return deepest


def _read_unseen(mentions: list[Mention], previous: Sequence[Mention], ontology: Ontology) -> None:
    """ "Polyp not seen" denies the polyp, while "drum not seen" says that the drum is out of view."""
    for n, mention in enumerate(mentions):
        if mention.role != "unseen":
            continue
        before = [m for m in mentions[:n] if m.is_observed or (m.kind == "anatomy" and not m.linked)]
        if not before and any(m.kind == "sides" for m in mentions):
            # "Left drum normal, right not seen" is about the drum.
            before = [m for m in previous if m.is_observed or (m.kind == "anatomy" and not m.linked)][:1]
            before *= not any(m.kind == "findings" and not ontology.is_quality(m.meaning) for m in previous)
        after = [m for m in mentions[n + 1 :] if m.kind not in ("sides", "modifiers", GRAMMAR)]
        if any(m.is_observed for m in after) or (after and after[0].kind == UNKNOWN):
            is_hidden = False
        elif after and not after[0].linked:
            is_hidden = True
        else:
            is_hidden = bool(before) and before[-1].kind == "anatomy"
        mentions[n] = (
            _as_finding(mention, NOT_SEEN, ontology) if is_hidden else replace(mention, meaning="negation")
        )


def _read_removal(mentions: list[Mention], before: Sequence[Mention], ontology: Ontology) -> None:
    """ "Polyp removed" puts the polyp in the past. With no such thing, the word names an operation."""
    near = before if all(m.kind == GRAMMAR for m in mentions) else mentions
    has_thing = any(m.kind == "findings" and ontology.is_treatable(m.meaning) for m in near)
    for n, mention in reversed(list(enumerate(mentions))):
        if mention.role == "removal" and not has_thing:
            mentions[n : n + 1] = [
                replace(mention, meaning="done"),
                _as_finding(mention, AFTER_SURGERY, ontology),
            ]


def _read_size(mentions: list[Mention], site: str | None, named: bool, ontology: Ontology) -> None:
    """ "Large tonsils" and "tonsils 3+" are hypertrophy, unless something else is large or graded."""
    if site is None or not ontology.enlarges(site):
        return
    found = [m.meaning for m in mentions if m.is_observed]
    implied = ontology.implied(found)
    if {HYPERTROPHY, MASS} & implied or any(
        ontology.joins(name, site) and ontology.concepts[name].transitive for name in found
    ):
        return
    for n, mention in enumerate(mentions):
        if mention.kind != "modifiers" or not ontology.is_severity(mention.meaning):
            continue
        if mention.meaning == "mild" and mention.is_size:
            return
        if mention.is_size and all(map(ontology.is_quality, found)):
            if named or not mention.leads:
                mentions[n] = _as_finding(mention, HYPERTROPHY, ontology)
            return
        if mention.leads is None or (named and not found and mention.meaning != "mild"):
            mentions.insert(n, _as_finding(mention, HYPERTROPHY, ontology))
            return


def _drop_incidental(mentions: list[Mention]) -> None:
    """ "On phonation" means closed cords, and "smooth" normal, only where no finding stands beside them."""
    if any(m.kind == "findings" and not m.denied for m in mentions) and all(
        m.role != "negation" for m in mentions
    ):
        mentions[:] = [mention for mention in mentions if not mention.is_incidental]


def _observe(mentions: Sequence[Mention]) -> list[Observation]:
    observations: list[Observation] = []
    for n, mention in enumerate(mentions):
        if mention.kind == UNKNOWN and n and mentions[n - 1].kind == UNKNOWN and not mention.linked:
            observations[-1].concept += f" {mention.meaning}"
            observations[-1].words.append(mention)
        elif mention.kind == UNKNOWN:
            observations.append(Observation(PHRASE + mention.meaning, [mention], n))
        elif mention.is_observed:
            observations.append(Observation(mention.meaning, [mention], n))
    return observations


def owner_of(grade: Mention, position: int, clause: Clause, ontology: Ontology) -> Observation | None:
    """Return the nearest finding on the side where the grade's language puts it, or else on the other."""
    candidates = clause.named or clause.observations
    candidates = [o for o in candidates if not o.words[0].denied] or candidates
    before = [o for o in candidates if o.position < position][::-1]
    after = [o for o in candidates if o.position > position]
    if grade.leads is None:
        sized = [o for o in clause.named if {HYPERTROPHY, MASS} & ontology.implied([o.concept])]
        if len(sized) == 1 and grade.meaning.startswith("grade"):
            return sized[0]
    adjacent = bool(after) and after[0].position == position + 1
    is_thing = adjacent and not after[0].is_phrase and not ontology.is_quality(after[0].concept)
    word = grade.typed.lower()
    forward = (
        grade.leads or (adjacent and word in ontology.leading) or (is_thing and word in ontology.amounts)
    )
    if (
        forward
        and grade.leads
        and after
        and (grade.is_size or word in ontology.amounts or not ontology.is_severity(grade.meaning))
    ):
        # In "large red polyp" the polyp is large, not the redness.
        after = [o for o in after if o.is_phrase or not ontology.is_quality(o.concept)] or after
    return next(iter(after + before if forward else before + after), None)


def _place(clause: Clause, ontology: Ontology) -> None:
    mentions = clause.mentions
    anatomy = [(n, m.meaning) for n, m in enumerate(mentions) if m.kind == "anatomy"]
    reach = next((o.position for o in clause.named if ontology.concepts[o.concept].transitive), len(mentions))
    subjects = [site for n, site in anatomy if n < reach]
    objects = [site for n, site in anatomy if n > reach]
    diagnosed = [site for o in clause.named if (site := ontology.named_site(o.concept))]
    clause.site = _deepest([*subjects, *diagnosed], ontology)
    target = _deepest(objects, ontology)
    for observation in clause.observations:
        site = clause.site
        if observation.position >= reach and target:
            # "Adenoids blocking the choana" is a finding of the adenoids.
            is_compound = site and not observation.is_phrase and ontology.joins(observation.concept, site)
            site = site if is_compound else target
        own = None if observation.is_phrase else ontology.site(observation.concept)
        if not site and not own and target and mentions[reach].meaning != NOT_SEEN:
            site = target
        if own and site and (ontology.organ(own) != ontology.organ(site) or site not in subjects + objects):
            site = site if ontology.within(site, own) else None
        if (
            site
            and not own
            and not observation.is_phrase
            and ontology.is_organ_wide(observation.concept, site)
        ):
            site = ontology.organ(site)
        observation.site = own if own and site and ontology.within(own, site) else site
        observation.site_is_named = site is not None
    clause.site = clause.site or target
    first = (clause.named or clause.observations or [Observation("", [], len(mentions))])[0].position
    clause.site_leads = bool(anatomy) and anatomy[0][0] < first
    sides = [(n, m.meaning) for n, m in enumerate(mentions) if m.kind == "sides"]
    clause.side, clause.side_leads = (sides[0][1], sides[0][0] < first) if sides else (None, False)


def find_observations(clauses: Sequence[Clause], ontology: Ontology) -> None:
    subject, has_mass, before = None, False, list[Mention]()
    for clause in clauses:
        mentions = clause.mentions
        concepts = [m for m in mentions if m.kind == "anatomy" or m.is_observed]
        named = _deepest([site for m in concepts if (site := ontology.named_site(m.meaning))], ontology)
        if named:
            subject, has_mass = named, False
        _drop_incidental(mentions)
        _read_unseen(mentions, before, ontology)
        _read_removal(mentions, before, ontology)
        before = mentions
        # A grade that stands alone after "polyp," or "enlarged," belongs to that finding.
        if not has_mass:
            _read_size(mentions, subject, named is not None or clause.joint == COLON, ontology)
        has_mass |= bool({HYPERTROPHY, MASS} & ontology.implied(m.meaning for m in mentions if m.is_observed))
        clause.observations = _observe(mentions)
        _place(clause, ontology)
