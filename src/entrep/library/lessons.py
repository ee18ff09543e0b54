"""Learn from a library's labels, show what that changes, and switch only when someone accepts."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from entrep.core.errors import EntrepError, NotFound
from entrep.core.names import name_key
from entrep.core.progress import silently
from entrep.core.records import Record
from entrep.data.dataset import SYNTHETIC_DEVICE
from entrep.fitting.refit import refit
from entrep.library.changes import Change, log, use_latest_lesson
from entrep.library.examples import examples_in
from entrep.library.shelf import Shelf
from entrep.library.state import State
from entrep.library.store import LESSON
from entrep.runtime.engine import Engine
from entrep.runtime.gallery import Vectors

_LEAST_TO_COMPARE = 10
_MOST_DESCRIPTIONS = 100
_DRAFTS_KEPT = 5

Answer = dict[str, str]


@dataclass(frozen=True)
class Comparison:
    """How many of `frames` get their stored region, type or description. None is a model with no answer."""

    task: str
    frames: int
    before: int | None
    after: int | None


@dataclass(frozen=True)
class Lesson:
    """`comparisons` is empty with too few frames or groups to hold any out."""

    id: int
    frames: int
    groups: int
    comparisons: list[Comparison]
    synthetic: bool


def _answers(shelf: Shelf, engine: Engine, vectors: Vectors, texts: Sequence[str]) -> list[Answer]:
    """A description is kept as a token, so that removing a patient leaves none of their words."""
    heads = engine.heads
    answers: list[Answer] = [{} for _ in vectors.evidence]
    for task, head, start in (("region", heads.region, 0), ("type", heads.type, heads.concepts.regions)):
        for answer, evidence in zip(answers, vectors.evidence, strict=True):
            if head:
                answer[task] = head.classes[evidence[start : start + len(head.classes)].argmax()]
    if len(texts) > 1 and heads.concepts.rules and not heads.zero_shot:
        ranked = shelf.wording.with_engine(engine).rank(texts, vectors, 1)
        for answer, [(number, _)] in zip(answers, ranked, strict=True):
            answer["description"] = shelf.store.pseudonym(name_key(texts[number]))
    return answers


def _before(shelf: Shelf, lesson: int, ids: Sequence[int], now: Sequence[Answer]) -> list[Answer]:
    """The lesson in use has seen some of the frames. For those, take what it said with them held out."""
    held = dict(shelf.store.rows("SELECT frame, answers FROM held_out WHERE lesson = ?", lesson))
    return [json.loads(held[frame]) if frame in held else own for frame, own in zip(ids, now, strict=True)]


def _compare(
    shelf: Shelf, records: Sequence[Record], texts: Sequence[str], *models: Sequence[Answer]
) -> list[Comparison]:
    tokens = {key: shelf.store.pseudonym(key) for key in map(name_key, texts)}
    truths = {
        "region": [record.region for record in records],
        "type": [record.type for record in records],
        "description": [tokens.get(name_key(next(iter(record.descriptions), ""))) for record in records],
    }
    parents = {label.name: label.parent for label in shelf.regions.labels.classes}
    comparisons = []
    for task, truth in truths.items():
        counts = []
        for answers in models:
            pairs = [(own, answer.get(task)) for own, answer in zip(truth, answers, strict=True) if own]
            right = sum(own in (said, parents.get(said or "")) for own, said in pairs)
            counts.append(right if any(said for _, said in pairs) else None)
        if any(count is not None for count in counts):
            comparisons.append(Comparison(task, sum(map(bool, truth)), *counts))
    return comparisons


def learn(state: State) -> Lesson:
    store, shelf, trained = state.store, state.shelf(), state.trained()
    rows, examples = examples_in(shelf)
    ids, records = shelf.ids[rows].tolist(), examples.data.records
    with silently():
        fit = refit(trained, examples, shelf.wording.parser)
    spellings = {name_key(r.descriptions[0]): r.descriptions[0] for r in records if r.descriptions}
    common = Counter(name_key(r.descriptions[0]) for r in records if r.descriptions).most_common(
        _MOST_DESCRIPTIONS
    )
    texts, comparisons, after = [spellings[key] for key, _ in common if fit.describes], [], []
    if fit.held_out and len(ids) >= _LEAST_TO_COMPARE:
        now = _answers(shelf, shelf.engine, shelf.engine.vectors(examples.features), texts)
        after = _answers(shelf, trained.with_heads(fit.heads), fit.held_out, texts)
        comparisons = _compare(
            shelf, records, texts, _before(shelf, store.settings()["lesson"], ids, now), after
        )
    with store.writing() as db:
        if store.settings()["epoch"] != shelf.epoch:
            raise EntrepError("The library changed while it was learning. Learn again.")
        values = trained.manifest.fingerprint, fit.heads.to_bytes(), len(ids)
        key = store.run("INSERT INTO lessons (model, heads, frames) VALUES (?, ?, ?)", *values)
        answers = [(frame, key, json.dumps(answer)) for frame, answer in zip(ids, after, strict=False)]
        db.executemany("INSERT INTO held_out VALUES (?, ?, ?)", answers)
        store.run("DELETE FROM lessons WHERE NOT accepted AND id <= ?", key - _DRAFTS_KEPT)
    synthetic = any(shelf.columns["device"][row] == SYNTHETIC_DEVICE for row in rows)
    return Lesson(key, len(ids), len(set(examples.groups)), comparisons, synthetic)


def accept(state: State, lesson: int, author: str | None) -> Change:
    store = state.store
    with store.writing():
        if (frames := store.value("SELECT frames FROM lessons WHERE id = ?", lesson)) is None:
            raise NotFound(f"The library has no lesson {lesson}. Learn again.")
        store.run("UPDATE lessons SET accepted = 1 WHERE id = ?", lesson)
        change = log(store, LESSON, author, {"lesson": lesson, "frames": frames})
        use_latest_lesson(state)
    return change
