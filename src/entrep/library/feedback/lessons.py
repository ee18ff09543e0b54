"""Learn from a library's labels, show what that changes, and switch only when someone accepts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from entrep.core.errors import EntrepError
from entrep.core.names import name_key
from entrep.core.progress import silently
from entrep.core.records import Record
from entrep.data.dataset import SYNTHETIC_DEVICE
from entrep.fitting.lessons.refit import refit
from entrep.library.feedback.corrections import use_latest_lesson
from entrep.library.feedback.examples import examples_in
from entrep.library.query.snapshot import LibrarySnapshot
from entrep.library.session import LibrarySession
from entrep.library.storage.changes import Change, log
from entrep.library.storage.lessons import drop_automatic_lessons, held_out_answers, save_lesson, set_accepted
from entrep.library.storage.store import LESSON, Epoch
from entrep.model.engine import Engine
from entrep.model.heads.outputs import FrameVectors

_MIN_FRAMES_TO_COMPARE = 10
_MAX_DESCRIPTIONS = 100
# A lesson is worse by more than chance if it loses both this many held-out frames and this share of them.
_LOST_FRAMES, _LOST_SHARE = 3, 0.05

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


def _answers(
    snapshot: LibrarySnapshot, engine: Engine, vectors: FrameVectors, texts: Sequence[str]
) -> list[Answer]:
    """A description is kept as a token, so that removing a patient leaves none of their words."""
    heads, outputs = engine.heads, vectors.outputs
    answers: list[Answer] = [{} for _ in range(len(outputs))]
    for task, probabilities in (("region", outputs.regions), ("type", outputs.types)):
        if head := getattr(heads, task):
            for answer, likeliest in zip(answers, probabilities.argmax(axis=1), strict=True):
                answer[task] = head.classes[likeliest]
    if len(texts) > 1 and heads.can.recognise_concepts:
        ranked = snapshot.text_pipeline.with_engine(engine).rank(texts, vectors, 1)
        for answer, [(number, _)] in zip(answers, ranked, strict=True):
            answer["description"] = snapshot.store.pseudonym(name_key(texts[number]))
    return answers


def _compare(
    snapshot: LibrarySnapshot, records: Sequence[Record], texts: Sequence[str], *models: Sequence[Answer]
) -> list[Comparison]:
    tokens = {key: snapshot.store.pseudonym(key) for key in map(name_key, texts)}
    truths = {
        "region": [record.region for record in records],
        "type": [record.type for record in records],
        "description": [tokens.get(name_key(next(iter(record.descriptions), ""))) for record in records],
    }
    parents = {label.name: label.parent for label in snapshot.regions.labels.classes}
    comparisons = []
    for task, truth in truths.items():
        counts = []
        for answers in models:
            pairs = [(label, answer.get(task)) for label, answer in zip(truth, answers, strict=True) if label]
            correct = sum(label in (predicted, parents.get(predicted or "")) for label, predicted in pairs)
            counts.append(correct if any(predicted for _, predicted in pairs) else None)
        if any(count is not None for count in counts):
            comparisons.append(Comparison(task, sum(map(bool, truth)), *counts))
    return comparisons


def learn(session: LibrarySession) -> Lesson:
    store, snapshot, trained = session.store, session.snapshot(), session.trained()
    rows, examples = examples_in(snapshot)
    ids, records = snapshot.ids[rows].tolist(), examples.data.records
    with silently():
        fit = refit(trained, examples, snapshot.text_pipeline.parser)
    descriptions = [record.descriptions[0] for record in records if record.descriptions]
    spellings = {name_key(text): text for text in descriptions}
    common = Counter(map(name_key, descriptions)).most_common(_MAX_DESCRIPTIONS)
    texts, comparisons, after = [spellings[key] for key, _ in common if fit.describes], [], []
    if fit.held_out and len(ids) >= _MIN_FRAMES_TO_COMPARE:
        current = _answers(snapshot, snapshot.engine, snapshot.engine.vectors(examples.features), texts)
        after = _answers(snapshot, trained.with_heads(fit.heads), fit.held_out, texts)
        # The lesson in use has seen some of the frames. For those, take its out-of-fold answers.
        held_out = held_out_answers(store, store.settings()["lesson"])
        comparisons = _compare(snapshot, records, texts, [*map(held_out.get, ids, current)], after)
    with store.writing():
        if Epoch.of(store.settings()) != snapshot.epoch:
            raise EntrepError("The library changed while it was learning. Learn again.")
        key = save_lesson(store, fit.heads.to_bytes(), ids, after)
    synthetic = any(snapshot.columns["device"][row] == SYNTHETIC_DEVICE for row in rows)
    return Lesson(key, len(ids), len(set(examples.groups)), comparisons, synthetic)


def accept(session: LibrarySession, lesson: int, author: str | None) -> Change:
    store = session.store
    with store.writing():
        change = log(store, LESSON, author, {"lesson": lesson, "frames": set_accepted(store, lesson)})
        use_latest_lesson(session)
    return change


def learn_automatically(session: LibrarySession) -> bool:
    """Learn and accept, unless that makes a trained model clearly worse. Return whether it was accepted."""
    store, lesson = session.store, learn(session)
    losses = ((c.before - c.after, c.frames) for c in lesson.comparisons if c.before and c.after is not None)
    # A base model has nothing to keep, and its last lesson was scored on fewer, easier frames.
    if not session.trained().heads.base and any(
        lost >= max(_LOST_FRAMES, _LOST_SHARE * n) for lost, n in losses
    ):
        return False
    with store.writing():
        details = {"lesson": lesson.id, "frames": set_accepted(store, lesson.id), "automatic": True}
        change = log(store, LESSON, "entrep", details)
        use_latest_lesson(session)
        drop_automatic_lessons(store, change.id)
    return True
