"""Score frames by a parsed query: an "and" of "or"s of statements, each with its own side and grade."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from entrep.language.matching import StatementMatcher
from entrep.language.ontology import ABNORMAL, Ontology
from entrep.language.record_index import RecordIndex
from entrep.language.records import folded_words
from entrep.language.statements import PHRASE, ParsedText, Statement
from entrep.model.heads.bundle import Heads
from entrep.model.heads.concepts import DETAIL, MENTIONED
from entrep.model.heads.outputs import HeadOutputs
from entrep.retrieval.conditions import EPSILON, UNKNOWN_PRIOR, Condition, ConditionBuilder, name_of, organ_of

# Each finding, grade or side that a query names halves the chance that it is only part of a description.
_PARTIAL = 0.5
_MAX_WORDS_LISTED = 8


def _mean(rows: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """As `np.mean`, which is several times slower on bytes."""
    return sum(rows[1:], rows[0].astype(np.float32)) / len(rows)


def _log_sum_exp(logs: np.ndarray) -> np.ndarray:
    """Over the first axis. As `np.logaddexp.reduce`, which is several times slower."""
    peak = logs.max(axis=0)
    return peak if len(logs) == 1 else peak + np.log(np.exp(logs - peak).sum(axis=0))


@dataclass(frozen=True)
class QueryStatement:
    """A statement, and the positions of its conditions among the query's."""

    statement: Statement
    rows: range

    def least(self, verdicts: np.ndarray) -> np.ndarray:
        return verdicts[self.rows.start : self.rows.stop].min(axis=0)


class TextQuery:
    """`words` and `denied_words` are outside the ontology and in no statement. Only records match them."""

    def __init__(self, statement: ParsedText, ontology: Ontology, heads: Heads) -> None:
        self.statement, self._ontology, self._concepts = statement, ontology, heads.concepts
        self._guesses_any_words = heads.can.guess_any_words
        placed = (s for s in statement.statements if s.concept in ontology.kind or s.site)
        placed = (s for s in placed if s.certainty != "absent" or ontology.kind.get(s.concept) != "anatomy")
        self.organs = sorted({organ for s in placed if (organ := organ_of(ontology, s))})
        self.conditions: list[Condition] = []
        self.clauses = [[self._add(s, heads) for s in clause] for clause in statement.clauses]

        phrases = [c for c in self.conditions if c.role == "phrase"]
        in_phrases = folded_words(c.name for c in phrases)
        self.words = sorted(folded_words(statement.other_words) - in_phrases)
        self.denied_words = sorted(folded_words(statement.denied_words) - in_phrases)
        learnt = folded_words(c.name for c in phrases if c.exact)
        known = learnt.union(heads.vocabulary)
        self.unknown_words = [w for w in statement.other_words if not folded_words([w]) <= known]
        self._unknown_denials = [w for w in statement.denied_words if not folded_words([w]) <= learnt]

    def _add(self, statement: Statement, heads: Heads) -> QueryStatement:
        organ = organ_of(self._ontology, statement)
        if not organ and len(self.organs) == 1:
            [organ] = self.organs
        if statement.certainty == "absent" and self._ontology.kind.get(statement.concept) == "anatomy":
            organ = None
        builder, start = ConditionBuilder(statement, organ, self._ontology, heads), len(self.conditions)
        alone = not self.statement.present - {ABNORMAL} and organ_of(self._ontology, statement) is None
        self.conditions += builder.conditions(
            alone and self._ontology.kind.get(statement.concept) != "anatomy"
        )
        return QueryStatement(statement, range(start, len(self.conditions)))

    def _unrecognised(self, alternative: QueryStatement) -> set[str]:
        """Without a side or a grade a search still means something; without its subject it does not."""
        conditions = (self.conditions[row] for row in alternative.rows)
        return {c.role for c in conditions if c.role in ("anatomy", "subject") and not (c.negated or c.rules)}

    @cached_property
    def unrecognised_clauses(self) -> list[list[QueryStatement]]:
        return [clause for clause in self.clauses if all(map(self._unrecognised, clause))]

    @cached_property
    def _findings(self) -> list[QueryStatement]:
        """The findings and phrases that are asked for."""
        asked = (a for clause in self.clauses for a in clause if a.statement.certainty != "absent")
        return [a for a in asked if self._ontology.kind.get(a.statement.concept, "findings") == "findings"]

    @property
    def blind(self) -> bool:
        """Is the model unable to recognise the query's subject? A zero-shot one guesses at anything."""
        if self._guesses_any_words:
            return False
        unrecognised = (alternative for clause in self.unrecognised_clauses for alternative in clause)
        missing = set().union(*map(self._unrecognised, unrecognised))
        # One finding that it knows is enough to go by, unless the organ is one that it never saw.
        conditions = (self.conditions[row] for alternative in self._findings for row in alternative.rows)
        has_finding = any(c.rules and c.role in ("subject", "phrase") for c in conditions)
        if missing and ("anatomy" in missing or not has_finding):
            return True
        none_recognised = not any(condition.rules for condition in self.conditions)
        return none_recognised and len(self.unknown_words) == len(self.statement.other_words)

    def _not_learnt(self) -> Iterator[str]:
        for condition in self.conditions:
            if condition.exact or condition.implied or condition.role == "phrase":
                continue
            if condition.rules and condition.role == "subject":
                broader = name_of(self._ontology, condition.concepts[0])
                yield f'The model has not learnt "{condition.name}", so it looked for "{broader}".'
            else:
                yield f'The model has not learnt "{condition.name}" and cannot look for it.'

    def warnings(self) -> Iterator[str]:
        if self._guesses_any_words:
            yield "This zero-shot model tells organs apart only roughly, and findings and sides not at all."
            return
        yield from dict.fromkeys(self._not_learnt())
        if unknown := list(dict.fromkeys([*self.unknown_words, *self._unknown_denials])):
            listed = ", ".join(f'"{word[:40]}"' for word in unknown[:_MAX_WORDS_LISTED])
            yield f"Not understood: {listed}{', …' * (len(unknown) > _MAX_WORDS_LISTED)}."
        elif not self.conditions and not self.words:
            yield "The query names nothing to look for."

    def probability(self, condition: Condition, outputs: HeadOutputs) -> np.ndarray:
        """Return, for each frame, the model's probability that it meets one condition."""
        if condition.role == "grade":  # It is conditional on its finding, which has a condition of its own.
            return condition.given_region(outputs).max(axis=-1)
        return self._concepts.over_regions(outputs, condition.given_region(outputs))

    def predicts_organ(self, outputs: HeadOutputs) -> np.ndarray:
        """Mark the frames that the model takes for an organ asked for, or all if it cannot tell."""
        known = [organ for organ in self.organs if self._concepts.seen(organ).any()]
        if self._guesses_any_words or not known:
            return np.ones(len(outputs), bool)
        return np.asarray(sum(self._concepts.probability(outputs, organ) for organ in known)) >= 0.5

    def organ_verdicts(self, records: StatementMatcher) -> np.ndarray:
        """Return 1 where a record names an organ asked for, −1 where it names only others, else 0."""
        return np.max([*map(records.says, self.organs)], axis=0)

    @property
    def check_count(self) -> int:
        """A record is checked for each condition, and then for each word."""
        return len(self.conditions) + len(self.words) + len(self.denied_words)

    def verdicts(self, records: StatementMatcher) -> np.ndarray:
        """Return checks × records: 1 where a record agrees, −1 where not, else 0."""
        rows = [condition.verdicts(records) for condition in self.conditions]
        rows += [*map(records.has_word, self.words), *(-records.has_word(w) for w in self.denied_words)]
        verdicts = np.array(rows, np.int8).reshape(len(rows), len(records.index))
        for alternative in (a for clause in self.clauses for a in clause):
            for row in alternative.rows:
                # A record that has the finding on that side has the organ and the side too.
                if self.conditions[row].role in ("subject", "phrase") and not self.conditions[row].negated:
                    broader = verdicts[alternative.rows.start : row]
                    broader += (verdicts[row] > 0) * (1 - broader)
        return verdicts

    def holds(self, verdicts: np.ndarray, clauses: Sequence[Sequence[QueryStatement]]) -> np.ndarray:
        """Join the conditions' verdicts by three-valued logic, in which "and" is the minimum."""
        by_clause = (reduce(np.maximum, (a.least(verdicts) for a in clause)) for clause in clauses)
        return reduce(np.minimum, by_clause, np.ones(verdicts.shape[1:], np.int8))

    def agreement(self, verdicts: np.ndarray) -> np.ndarray:
        """Return the mean verdict, from −1 to 1. A clause counts as its best alternative."""
        listed = [[[n for n in a.rows if not self.conditions[n].implied] for a in c] for c in self.clauses]
        parts = [reduce(np.maximum, (_mean(verdicts[rows]) for rows in clause)) for clause in listed]
        parts += list(verdicts[len(self.conditions) :])
        return _mean(parts) if parts else np.zeros(verdicts.shape[1:], np.float32)

    def log_probability(self, outputs: HeadOutputs, verdicts: np.ndarray, flagged: np.ndarray) -> np.ndarray:
        """Return the log-probability that each frame fits all the clauses."""

        def log_of(row: int) -> np.ndarray:
            return self.conditions[row].log_given_region(outputs, verdicts[row], flagged)

        logs = np.log(outputs.regions.clip(1e-9))
        for clause in self.clauses:
            alternatives = np.array([sum(map(log_of, alternative.rows)) for alternative in clause])
            logs = logs + np.minimum(_log_sum_exp(alternatives), EPSILON)
        return _log_sum_exp(np.ascontiguousarray(logs.T))

    @cached_property
    def log_prior(self) -> float:
        """The most that `log_probability` gives without a record, since the model cannot check everything."""
        unchecked = ([sum(not self.conditions[n].exact for n in a.rows) for a in c] for c in self.clauses)
        return float(sum(map(min, unchecked)) * np.log(UNKNOWN_PRIOR))

    @cached_property
    def named(self) -> frozenset[str]:
        """All concepts that the query affirms, implies or is scored by."""
        scored = (c for condition in self.conditions if not condition.negated for c in condition.concepts)
        return self.statement.present.union(scored)

    @cached_property
    def _kinds_asked(self) -> frozenset[str]:
        """A kind of what was asked for, as pus is of discharge, is not beyond it."""
        asked = {alternative.statement.concept for alternative in self._findings}
        return self.named.union(*map(self._ontology.narrower, asked & self._ontology.kind.keys()))

    def _is_beyond(self, concept: str) -> bool:
        if concept in self._kinds_asked or DETAIL in concept:
            return False
        if concept.startswith(PHRASE):
            # Nothing links a phrase to its synonyms and translations, so any could be the one asked for.
            return not any(other.statement.concept.startswith(PHRASE) for other in self._findings)
        return self._ontology.kind.get(concept) == "findings"

    @cached_property
    def _outputs_beyond(self) -> list[int]:
        positions: dict[bool, set[int]] = {True: set(), False: set()}
        for concept, rule in self._concepts.rules.items():
            if (beyond := self._is_beyond(concept)) or concept in self.named:
                positions[beyond].update(position for position in rule if position >= 0)
        return sorted(positions[True] - positions[False])

    def findings_beyond(self, records: RecordIndex) -> np.ndarray:
        """Count each record's findings that were not asked for. NaN stands for a record without any."""
        return records.count_findings(self._is_beyond) if self._findings else np.full(len(records), np.nan)

    def log_completeness(self, outputs: HeadOutputs, recorded: np.ndarray) -> np.ndarray:
        """Return the log-probability that a query would leave out the other findings that a frame shows.

        That is partial + (1 − partial)·Π(1 − MENTIONED·p), where `partial` is the chance that the query
        is not meant as a whole description. It is 1 for a query without findings, such as "left ear".
        `recorded` is from `findings_beyond`, and overrules the model.
        """
        conditions = [self.conditions[row] for alternative in self._findings for row in alternative.rows]
        subjects = [c for c in conditions if c.role == "subject" or (c.role == "phrase" and c.exact)]
        # A finding that the model lacks may be another name for any that it has.
        if not subjects or not all(subject.exact for subject in subjects):
            return np.zeros(len(outputs))
        statements = [alternative.statement for alternative in self._findings]
        partial = _PARTIAL ** sum(1 + len(s.grades) + bool(s.side) for s in statements)
        others = self._concepts.learnt(outputs)[:, self._outputs_beyond]
        left_out = np.where(
            np.isnan(recorded), (1 - MENTIONED * others).prod(axis=1), (1 - MENTIONED) ** recorded
        )
        return np.log(partial + (1 - partial) * left_out)
