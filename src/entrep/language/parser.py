"""Read a query or a description as concepts that are present or absent."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from entrep.language.lexicon import Lexicon
from entrep.language.negation import Clause, negation_scopes, role_of
from entrep.language.ontology import KINDS, NORMAL, Ontology
from entrep.language.queries import normalise
from entrep.language.statements import ParsedText, Statement, Term

_OBSERVED = ("findings", "states")


class Parser:
    def __init__(self, ontology: Ontology) -> None:
        self.ontology = ontology
        self._lexicon = Lexicon(ontology)
        concepts = ontology.concepts.items()
        self._compositions = [(name, parts) for name, c in concepts for parts in (c.means, *c.also) if parts]
        self.read = lru_cache(maxsize=65_536)(self._read)

    def _kind(self, term: Term) -> str:
        return self.ontology.kind[term.concept]

    def _terms(self, clause: Clause) -> list[Term]:
        """In "no hole in the left drum" only the hole is denied. In "not the left ear", the side is."""
        named = {n: s.sense for n, s in enumerate(clause.spans) if s.sense and s.sense.concept}
        kinds = {n: self.ontology.kind[str(sense.concept)] for n, sense in named.items()}
        reached = sorted(clause.denied & kinds.keys())
        denied = [n for n in reached if kinds[n] in _OBSERVED]
        if not denied and all(clause.spans[n].sense for n in clause.denied):
            denied = sorted(reached, key=lambda n: kinds[n] == "anatomy")[:1]
        terms = []
        for n, sense in named.items():
            negated = (n in denied or (n in reached and kinds[n] == "modifiers")) != sense.denied
            concept, span = str(sense.concept), clause.spans[n]
            terms.append(Term(concept, self.ontology.name(concept), negated, span.typed, span.corrected))
        return terms

    def _compounds(
        self, local: Sequence[Term], context: Sequence[Term]
    ) -> Iterator[tuple[int, Term, str, list[Term]]]:
        """Yield each way to join a term with others, after its distance: how much broader its parts are."""
        for name, (first, *rest) in self._compositions:
            for head in (term for term in local if term.concept == first):
                options = [
                    [
                        ([other.concept, *self.ontology.broader(other.concept)].index(part), other)
                        for other in (*local, *context)
                        if other.negated == (head.negated and self._kind(other) != "anatomy")
                        and (other.concept == part or self._kind(other) == "anatomy")
                        and part in self.ontology.implied([other.concept])
                    ]
                    for part in rest
                ]
                if all(options):
                    chosen = [min(option, key=lambda pair: pair[0]) for option in options]
                    yield sum(steps for steps, _ in chosen), head, name, [other for _, other in chosen]

    def _composed(self, local: list[Term], context: Sequence[Term]) -> list[Term]:
        """Turn "inflamed", "middle ear" and "long-standing" into chronic otitis media."""
        local = list({(term.concept, term.negated): term for term in local}.values())
        while nearest := min(self._compounds(local, context), key=lambda way: way[0], default=None):
            _, head, name, parts = nearest
            used = [term for term in (*local, *context) if term is head or any(term is p for p in parts)]
            words, corrected = " ".join(t.words for t in used), any(t.corrected for t in used)
            local = [t for t in local if t not in used or self._kind(t) == "anatomy"]
            local.append(Term(name, self.ontology.name(name), head.negated, words, corrected))
        if any(term.negated and self._kind(term) in _OBSERVED for term in local):
            local = [term for term in local if not (term.negated and self._kind(term) == "modifiers")]
        return local

    def _canonical(self, terms: Iterable[Term]) -> list[Term]:
        """Keep one form for each meaning: nothing that another term implies, and always an organ."""
        ontology = self.ontology
        kept: dict[tuple[str, bool], Term] = {}
        for term in terms:
            opposites = ontology.opposites(term.concept)
            if term.negated and len(opposites) == 1 and self._kind(term) != "modifiers":
                [other] = opposites
                term = replace(term, concept=other, name=ontology.name(other), negated=False)
            kept.setdefault((term.concept, term.negated), term)
        if any(self._kind(term) == "findings" and not term.negated for term in kept.values()):
            kept.pop((NORMAL, False), None)
        affirmed = ontology.implied(concept for concept, negated in kept if not negated)
        if not any(ontology.kind[concept] == "anatomy" for concept in affirmed):
            for organ in filter(None, [ontology.organ(c) for c, _ in kept if ontology.kind[c] != "anatomy"]):
                kept.setdefault((organ, False), Term(organ, ontology.name(organ)))
        above = {c for name, negated in kept if not negated for c in ontology.implied([name]) - {name}}
        canonical = [term for term in kept.values() if term.negated or term.concept not in above]
        return sorted(canonical, key=lambda t: (t.negated, KINDS.index(self._kind(t)), t.concept))

    def _written(self, terms: Sequence[Term]) -> Iterator[str]:
        for term in terms:
            if site := self._kind(term) == "states" and self.ontology.concepts[term.concept].site:
                yield self.ontology.name(site)
            yield term.name

    def _read(self, text: str) -> ParsedText:
        clauses = negation_scopes(self._lexicon.spans(text), self.ontology)
        by_clause = [self._terms(clause) for clause in clauses]
        # A clause with no finding or state, such as "left ear" or "chronic", is context for the others.
        bare = [terms for terms in by_clause if not any(self._kind(term) in _OBSERVED for term in terms)]
        context = list({(term.concept, term.negated): term for terms in bare for term in terms}.values())
        joined = []
        for local in by_clause:
            placed = any(self._kind(term) == "anatomy" for term in local)
            others = [t for t in context if t not in local and not (placed and self._kind(t) == "anatomy")]
            joined += self._composed(local, others)
        terms = self._canonical(joined)
        other_words: list[str] = []
        denied_words: list[str] = []
        for clause in clauses:
            for position, span in enumerate(clause.spans):
                if span.sense is None and role_of(span) is None:
                    (denied_words if position in clause.denied else other_words).append(normalise(span.typed))
        affirmed = [term for term in terms if not term.negated]
        present = self.ontology.implied(term.concept for term in affirmed)
        canonical = " ".join([*self._written(affirmed), *other_words])
        side = next((t.concept for t in affirmed if self._kind(t) == "sides"), None)
        grades = tuple(t.concept for t in affirmed if self._kind(t) == "modifiers")
        heads = [t for t in terms if self._kind(t) in _OBSERVED]
        said = tuple(
            (Statement(t.concept, None, side, grades, "absent" if t.negated else "present"),)
            for t in heads or [t for t in terms if self._kind(t) == "anatomy"]
        )
        others = tuple(other_words), tuple(denied_words)
        return ParsedText(tuple(terms), present, *others, canonical, text, said)

    def says(self, statement: ParsedText, concept: str) -> bool | None:
        """Return None where the text leaves the concept open: not mentioned is not absent."""
        ontology = self.ontology
        if concept in statement.present:
            return True
        needs = ontology.implied([concept])
        if any(term.negated and term.concept in needs for term in statement.terms):
            return False
        if any(ontology.opposites(need) & statement.present for need in needs):
            return False
        organs = {ontology.organ(name) for name in statement.present} - {None}
        return False if organs and ontology.organ(concept) not in (None, *organs) else None
