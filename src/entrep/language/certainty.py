"""The scopes of negation, hedging and history, as in ConText (Harkema and others, 2009).

A trigger reaches to the end of its clause, and on through a list. With nothing after it, it reaches back.
"""

from collections.abc import Sequence
from itertools import pairwise

from entrep.language.clauses import AND, OR, Clause, Observation
from entrep.language.mentions import Mention
from entrep.language.observations import owner_of
from entrep.language.ontology import ABNORMAL, AFTER_SURGERY, NORMAL, Ontology
from entrep.language.tokens import COMMA

PLANNED = "planned"
_EFFECTS = {
    "negation": "absent",
    "hedge": "suspected",
    "past": "past",
    "removal": "past",
    "done": "past",
    "plan": PLANNED,
}
_AFTER = {"negation_after": "negation", "hedge_after": "hedge", "past_after": "past"}
_LONGEST_LIST = 12


def trigger_of(mention: Mention) -> str | None:
    role = _AFTER.get(mention.role or "", mention.role)
    return role if role in _EFFECTS else None


def apply_trigger(trigger: str, observation: Observation, ontology: Ontology) -> None:
    known = not observation.is_phrase
    if trigger == "negation":
        observation.negated = True
    elif trigger in ("done", "plan"):
        if known and (ontology.is_operation(observation.concept) or trigger == "plan"):
            observation.certainty = _EFFECTS[trigger]
    elif trigger == "removal":
        if known and ontology.is_treatable(observation.concept):
            observation.certainty = "past"
    elif not observation.words[0].denied and not (trigger == "past" and observation.concept == NORMAL):
        observation.certainty = _EFFECTS[trigger]


def _continues(trigger: Mention, rest: Sequence[Clause], ontology: Ontology) -> bool:
    """Is this clause one more item of a list, as in "no wax, pus or blood"?"""
    clause = rest[0]
    if any(o.concept == NORMAL or o.words[0].denied for o in clause.observations):
        return False
    if any(map(trigger_of, clause.mentions[:1])):
        return False
    if clause.joint == OR:
        return True
    has_subject = clause.site_leads or clause.side_leads
    if clause.joint == AND:
        return not has_subject and not clause.of_kind("modifiers")
    if clause.joint == COMMA and trigger_of(trigger) in ("past", "done"):
        return bool(clause.named) and all(ontology.is_operation(o.concept) for o in clause.named)
    if clause.joint != COMMA or trigger_of(trigger) != "negation":
        return False
    for later in rest:
        if later.joint != COMMA or later.has("negation"):
            if later.joint == OR and not rest[0].has("negation"):
                return all(len(c.named) <= 1 for c in rest[:1]) and not _is_sentence(clause)
            break
    # Vietnamese lists what was not seen with commas alone: "không thấy u sùi, loét".
    is_bare = len(clause.mentions) == 1 and not any(ontology.named_site(o.concept) for o in clause.named)
    return is_bare and not trigger.leads and " " in trigger.typed


def _is_sentence(clause: Clause) -> bool:
    return clause.site_leads and any(m.kind == "anatomy" and not m.leads for m in clause.mentions)


def _reach_back(
    trigger: str, number: int, position: int, clauses: Sequence[Clause], ontology: Ontology
) -> None:
    clause = clauses[number]
    before = [o for o in clause.named if o.position < position]
    for observation in (before or [o for o in clause.observations if o.position < position])[-1:]:
        apply_trigger(trigger, observation, ontology)
    # "Pus and polyps absent".
    if before and clause.joint in (AND, OR) and trigger == "negation" and len(clause.mentions) == 2:
        earlier = clauses[number - 1]
        if len(earlier.mentions) == 1:
            for observation in earlier.observations:
                apply_trigger(trigger, observation, ontology)


def _scope(trigger: str, position: int, clause: Clause) -> list[Observation]:
    end = len(clause.mentions) + 1
    if trigger in ("negation", "hedge"):
        # In "no regrowth after adenoidectomy" the operation is not denied.
        end = next((n for n, m in enumerate(clause.mentions) if n > position + 1 and m.role == "done"), end)
    ahead = [o for o in clause.observations if position < o.position < end]
    first = next((n for n, o in enumerate(ahead) if not o.is_phrase), len(ahead))
    if trigger in ("past", "plan"):
        return ahead[: first + 1]
    # In "no wax drum intact" the last word is not denied.
    later = (n for n, o in enumerate(ahead) if n > first and (o.concept == NORMAL or o.words[0].denied))
    return ahead[: next(later, len(ahead))]


def _read_surgery(clause: Clause, ontology: Ontology) -> None:
    """ "Sau mổ" and "surgery for" put the disease that follows them in the past."""
    for observation in clause.named:
        if observation.concept == AFTER_SURGERY and observation.certainty == "present":
            observation.certainty = "past"
    for first, second in pairwise(clause.named):
        if first.concept == AFTER_SURGERY and second.position == first.position + 1:
            is_diagnosis = ontology.is_treatable(second.concept) and ontology.is_diagnosis(second.concept)
            is_object = not first.words[0].leads or second.words[0].linked
            if ontology.is_operation(second.concept) or (is_diagnosis and is_object):
                second.certainty = "past"
        elif first.certainty == "past" and ontology.is_operation(first.concept) and second.words[0].leads:
            purpose = clause.mentions[first.position + 1]
            if purpose.linked and ontology.is_diagnosis(second.concept) and second.certainty == "present":
                second.certainty = "past"


def _give_grades(clause: Clause, ontology: Ontology) -> set[int]:
    """Return the positions of the negations that deny only a grade, as in "polyp not large"."""
    spent = set()
    for n, mention in enumerate(clause.mentions):
        if mention.kind == "modifiers" and (owner := owner_of(mention, n, clause, ontology)):
            denied = n > 0 and clause.mentions[n - 1].role == "negation" and owner.position < n
            (owner.denied_grades if denied else owner.grades).append(mention)
            spent |= {n - 1} if denied else set()
    return spent


def find_certainty(clauses: Sequence[Clause], ontology: Ontology) -> None:
    carried: Mention | None = None
    for number, clause in enumerate(clauses):
        if carried and _continues(carried, clauses[number : number + _LONGEST_LIST], ontology):
            for observation in _scope(str(trigger_of(carried)), -1, clause):
                apply_trigger(str(trigger_of(carried)), observation, ontology)
        else:
            carried = None
        spent = _give_grades(clause, ontology)
        for n, mention in enumerate(clause.mentions):
            if (trigger := trigger_of(mention)) is None or n in spent:
                continue
            scope = [] if mention.role in _AFTER else _scope(trigger, n, clause)
            for observation in scope:
                apply_trigger(trigger, observation, ontology)
            if trigger == "removal" and all(o.certainty != "past" for o in scope):
                for observation in clause.named:
                    apply_trigger(trigger, observation, ontology)
            elif scope:
                carried = None if scope[-1].concept == ABNORMAL and trigger != "negation" else mention
            elif trigger != "plan" or n == 1 or any(ontology.is_operation(o.concept) for o in clause.named):
                _reach_back(trigger, number, n, clauses, ontology)
        _read_surgery(clause, ontology)
