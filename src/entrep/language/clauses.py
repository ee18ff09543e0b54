"""Cut mentions into clauses of one place each: at punctuation and terminators, and where both are missing.

A run such as "tai P thủng nhĩ tai T bình thường" is cut by dynamic programming, at the least cost.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, takewhile

from entrep.language.mentions import GRAMMAR, UNKNOWN, Mention
from entrep.language.ontology import NORMAL, Ontology
from entrep.language.sides import OPPOSITE
from entrep.language.tokens import COLON, COMMA, STOP

AND, OR, WITH, BUT, RUN_ON = "conjunction", "alternative", "affirmation", "contrast", "run-on"
_BREAKS = (STOP, COMMA, COLON, AND, OR, BUT, "cause")
_OPENERS = (WITH, "negation", "unseen", "hedge", "past", "done", "plan")
_LONGEST = 14
_IMPOSSIBLE, _NO_FINDING, _TWO_SITES = 100, 4, 3


@dataclass
class Observation:
    """A statement in the making. `words` are the mentions that name its concept."""

    concept: str
    words: list[Mention]
    position: int = 0
    negated: bool = False
    certainty: str = "present"
    grades: list[Mention] = field(default_factory=list)
    denied_grades: list[Mention] = field(default_factory=list)
    site: str | None = None
    side: str | None = None
    site_is_named: bool = False

    @property
    def is_phrase(self) -> bool:
        return self.words[0].kind == UNKNOWN

    @property
    def is_absent(self) -> bool:
        return self.negated != self.words[0].denied


@dataclass
class Clause:
    """`joint` is what stands between it and the clause before. `compared` is set by "than the left"."""

    joint: str
    mentions: list[Mention]
    observations: list[Observation] = field(default_factory=list)
    side: str | None = None
    site: str | None = None
    is_heading: bool = False
    site_leads: bool = False
    side_leads: bool = False

    def has(self, *roles: str) -> bool:
        return any(mention.role in roles for mention in self.mentions)

    def of_kind(self, kind: str) -> list[Mention]:
        return [mention for mention in self.mentions if mention.kind == kind]

    @property
    def named(self) -> list[Observation]:
        """The observations that the ontology knows."""
        return [observation for observation in self.observations if not observation.is_phrase]


def _skip_standard(mark: Mention, mentions: Sequence[Mention], start: int) -> int:
    """Return where the text goes on after "than the left ear". A side with a finding of its own stays."""
    ahead = ["sides" if m.role == "other_side" else m.kind for m in mentions[start : start + 2]]
    if ahead[:1] != ["sides"] and ahead != ["anatomy", "sides"]:
        mark.meaning = "comparative" if mark.role == "comparison" else mark.meaning
        return start
    end = start + (2 if set(ahead) == {"anatomy", "sides"} else 1)
    goes_on = any(m.is_observed or m.role == "negation" for m in mentions[end : end + 1])
    if goes_on and start > 1 and not mentions[start - 2].is_place:
        mark.meaning = BUT
        return start
    return end


def _resolve_references(mentions: Sequence[Mention]) -> Iterator[Mention]:
    """Replace "the other side" by a side, "except" by what it does, and "than the left ear" by one mark."""
    side, named, all_clear, n = None, set[str](), False, 0
    while n < len(mentions):
        mention, n = mentions[n], n + 1
        if mention.role in ("other_side", "same_side"):
            meant = OPPOSITE.get(side or "") if mention.role == "other_side" else side
            # Where both sides are named, or one follows, the reference only repeats it.
            rest = takewhile(lambda m: m.role not in (*_BREAKS, WITH), mentions[n : n + _LONGEST])
            if named >= OPPOSITE.keys() or any(m.kind == "sides" for m in rest):
                continue
            mention.meaning, mention.kind = (meant, "sides") if meant else ("unknown_side", GRAMMAR)
        elif mention.role == "exception":
            mention.meaning = BUT if all_clear else "negation"
        elif mention.role in ("comparison", "unlike"):
            n = _skip_standard(mention, mentions, n)
        side = mention.meaning if mention.kind == "sides" else side
        named = set() if mention.role == STOP else named | ({mention.meaning} & OPPOSITE.keys())
        if mention.meaning == NORMAL or mention.denied or mention.role in ("negation", STOP):
            all_clear = mention.role != STOP
        yield mention


def _site_costs(run: Sequence[Mention], ontology: Ontology) -> int:
    cost, first, diagnosed, reaching = 0, None, None, False
    for mention in run:
        if mention.kind not in ("anatomy", "findings", "states"):
            continue
        concept, site = ontology.concepts[mention.meaning], ontology.site(mention.meaning)
        if concept.direction or (concept.means and site):
            cost += _TWO_SITES * (diagnosed is not None and diagnosed != site)
            diagnosed = site or mention.meaning
        reaching |= concept.transitive
        if site and first and ontology.organ(site) != ontology.organ(first):
            cost += _TWO_SITES
        elif site and not (concept.site and concept.quality):
            is_object = mention.kind == "anatomy" and (mention.linked or reaching)
            if first and not is_object and not ontology.nested(site, first):
                cost += _TWO_SITES
            first = site if first is None or ontology.within(site, first) else first
    return cost


def _clause_cost(run: Sequence[Mention], ontology: Ontology) -> float:
    sides = {mention.meaning for mention in run if mention.kind == "sides"}
    heads = [n for n, mention in enumerate(run) if mention.is_observed]
    if heads:
        inner = run[heads[0] : heads[-1]]
        cost = _IMPOSSIBLE * any(mention.role in _OPENERS for mention in inner)
        cost += 2 * _NO_FINDING * any(mention.role == WITH for mention in run[heads[-1] :])
    elif any(mention.kind == UNKNOWN or mention.role == "unseen" for mention in run):
        cost = _NO_FINDING // 2
    else:
        graded = any(not mention.is_place for mention in run)
        cost = 1 if sides and graded else _NO_FINDING
    return cost + _IMPOSSIBLE * (len(sides) > 1) + _site_costs(run, ontology)


def _cut_cost(before: Mention, after: Mention) -> float:
    if before.role in _OPENERS:
        return 6
    if after.role in _OPENERS:
        return 0.5 if before.is_observed or after.role == WITH else 0.7
    holds = (
        1.0 * after.linked,
        1.5 * (before.kind == "modifiers" and bool(before.leads)),
        1.5 * (after.kind == "modifiers" and not after.leads),
        0.5 * (after.kind == "sides" and not after.leads),
        0.2 * (before.kind == "sides" and bool(before.leads)),
        1.0 * (before.kind == "sides" and bool(before.leads) and after.kind == "anatomy"),
        1.0 * (before.kind == "anatomy" and after.kind == "sides" and not after.leads),
        0.5 * (before.is_observed and after.is_observed),
        1.0 * (after.role in ("negation_after", "hedge_after", "past_after", "comparison", "likewise")),
    )
    return 1 + sum(holds)


def _cut_run(run: list[Mention], ontology: Ontology) -> list[list[Mention]]:
    if len(run) < 2 or (len(run) <= _LONGEST and _clause_cost(run, ontology) < 2):
        return [run]
    cuts = [0, *(_cut_cost(before, after) for before, after in pairwise(run))]
    best: list[tuple[float, int]] = [(0, 0)]
    for end in range(1, len(run) + 1):
        starts = range(max(end - _LONGEST, 0), end)
        best.append(min((best[s][0] + cuts[s] + _clause_cost(run[s:end], ontology), s) for s in starts))
    pieces, end = [], len(run)
    while end:
        pieces.append(run[best[end][1] : end])
        end = best[end][1]
    return pieces[::-1]


def _runs(mentions: Sequence[Mention]) -> list[tuple[str, list[Mention]]]:
    runs: list[tuple[str, list[Mention]]] = [(STOP, [])]
    under_heading = False
    for mention in _resolve_references(mentions):
        joint, run = runs[-1]
        if mention.role == COLON and run:
            # In "Tai P: thủng Tai T: sạch" the second heading has no mark before it.
            start = len(run)
            while start and len(run) - start < 2 and run[start - 1].is_place and not run[start - 1].linked:
                start -= 1
            if under_heading and joint != STOP and 0 < start < len(run):
                runs[-1:] = [(joint, run[:start]), (STOP, run[start:])]
            under_heading |= start == 0
        if mention.role not in _BREAKS:
            run.append(mention)
        elif run:
            runs.append((mention.meaning, []))
        elif joint == COMMA:
            runs[-1] = mention.meaning, run
    return [(joint, run) for joint, run in runs if run]


def split_clauses(mentions: Sequence[Mention], ontology: Ontology) -> list[Clause]:
    clauses: list[Clause] = []
    for joint, run in _runs(mentions):
        for n, piece in enumerate(_cut_run(run, ontology)):
            own = RUN_ON if n or joint == "cause" else joint
            if piece[0].role in (WITH, "hedge") and own in (COMMA, AND, RUN_ON):
                own = WITH
            # "Tonsils: 3+" and "left: none" are one clause, though "tonsils: red" is a heading and a clause.
            is_value = own == COLON and not any(
                m.is_observed or m.is_place or m.kind == UNKNOWN for m in piece
            )
            if (
                is_value
                and len(clauses[-1].mentions) < _LONGEST
                and all(m.is_place for m in clauses[-1].mentions)
            ):
                clauses[-1].mentions += piece
            else:
                clauses.append(Clause(own, piece))
    return clauses
