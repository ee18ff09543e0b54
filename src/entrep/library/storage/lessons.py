"""Lessons: heads that were refitted on the library's labels, and their out-of-fold answers."""

import json
from collections.abc import Sequence

from entrep.core.errors import NotFound
from entrep.library.storage.changes import active_changes
from entrep.library.storage.store import LESSON, Facts, LibraryStore
from entrep.model.heads.bundle import Heads

_DRAFTS_KEPT = 5


def save_lesson(store: LibraryStore, heads: bytes, frames: Sequence[int], answers: Sequence[Facts]) -> int:
    with store.writing() as db:
        values = store.settings()["model"], heads, len(frames)
        lesson = store.run("INSERT INTO lessons (model, heads, frames) VALUES (?, ?, ?)", *values)
        rows = [(frame, lesson, json.dumps(answer)) for frame, answer in zip(frames, answers, strict=False)]
        db.executemany("INSERT INTO held_out VALUES (?, ?, ?)", rows)
        store.run("DELETE FROM lessons WHERE NOT accepted AND id <= ?", lesson - _DRAFTS_KEPT)
    return lesson


def lesson_heads(store: LibraryStore, lesson: int) -> Heads:
    return Heads.from_bytes(store.value("SELECT heads FROM lessons WHERE id = ?", lesson))


def held_out_answers(store: LibraryStore, lesson: int) -> dict[int, Facts]:
    rows = store.rows("SELECT frame, answers FROM held_out WHERE lesson = ?", lesson)
    return {frame: json.loads(answers) for frame, answers in rows}


def set_accepted(store: LibraryStore, lesson: int) -> int:
    """Return how many frames it learnt from."""
    for (frames,) in store.rows("UPDATE lessons SET accepted = 1 WHERE id = ? RETURNING frames", lesson):
        return int(frames)
    raise NotFound(f"The library has no lesson {lesson}. Learn again.")


def latest_active_lesson(store: LibraryStore) -> int:
    """Return 0 where there is none."""
    accepted = {lesson for (lesson,) in store.rows("SELECT id FROM lessons WHERE accepted")}
    active = (change.details["lesson"] for change in active_changes(store, LESSON))
    return next((lesson for lesson in active if lesson in accepted), 0)


def drop_automatic_lessons(store: LibraryStore, keep: int) -> None:
    """Each takes megabytes, and a library that learns by itself would make hundreds."""
    automatic = f"changes WHERE kind = '{LESSON}' AND json_extract(details, '$.automatic') AND id != ?"
    with store.writing():
        store.run(
            f"DELETE FROM lessons WHERE id IN (SELECT json_extract(details, '$.lesson') FROM {automatic})",
            keep,
        )
        store.run(f"DELETE FROM {automatic}", keep)


def lesson_frames(store: LibraryStore, lesson: int) -> int:
    return int(store.value("SELECT frames FROM lessons WHERE id = ?", lesson))
