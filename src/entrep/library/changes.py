"""What people did to a library. Nothing is overwritten, so each change can be undone."""

import getpass
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from entrep.core.database import now
from entrep.core.errors import EntrepError, NotFound, suggest
from entrep.core.names import label_key, normalize_text
from entrep.core.records import TYPES
from entrep.data.read import TYPE_WORDS
from entrep.language.parser import Statement
from entrep.library.state import State
from entrep.library.store import LABEL, LESSON, MARK, REMOVAL, Store

MAX_DESCRIPTION, MAX_AUTHOR = 2000, 100
_DESCRIPTIONS = ("description", "description_en")
_WORDS = "words:"


@dataclass(frozen=True)
class Change:
    """`kind` is "label", "mark", "lesson" or "removal". Times are in UTC."""

    id: int
    kind: str
    author: str
    at: str
    frame: int | None
    subject: str | None
    details: dict[str, Any]
    undone_by: str | None
    undone_at: str | None


def signed(author: str | None) -> str:
    """Without a name, the author is the computer's user."""
    try:
        return normalize_text(author or "")[:MAX_AUTHOR] or getpass.getuser()
    except (OSError, KeyError) as error:
        raise EntrepError("Every change needs an author. Give your name.") from error


def changes(store: Store, where: str, *values: object, limit: int = -1) -> list[Change]:
    """The latest comes first."""
    rows = store.rows(f"SELECT * FROM changes WHERE {where} ORDER BY id DESC LIMIT ?", *values, limit)
    return [Change(*row[:6], json.loads(row[6]), *row[7:]) for row in rows]  # type: ignore[call-arg]


def log(
    store: Store,
    kind: str,
    author: str | None,
    details: Mapping[str, object],
    frame: int | None = None,
    subject: str | None = None,
) -> Change:
    with store.writing():
        if frame is not None:
            store.frame(frame)
        values = kind, signed(author), now(), frame, subject, json.dumps(details, ensure_ascii=False)
        key = store.run("INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL, NULL)", *values)
        return changes(store, "id = ?", key)[0]


def correct(state: State, frame: int, values: Mapping[str, str | None], author: str | None) -> Change:
    """None leaves a value as it is, and "" takes it away. A new description replaces both languages."""
    given = {name: normalize_text(value) for name, value in values.items() if value is not None}
    if not given:
        raise EntrepError("Give a region, a type or a description.")
    if given.get("region"):
        given["region"] = state.regions().resolve(given["region"])
    if kind := given.get("type"):
        if label_key(kind) not in TYPE_WORDS:
            raise EntrepError(f'"{kind[:60]}" is not a type. {suggest(kind, TYPES)}')
        given["type"] = TYPE_WORDS[label_key(kind)]
    if given.keys() & _DESCRIPTIONS:
        given = dict.fromkeys(_DESCRIPTIONS, "") | given
    if max(map(len, given.values())) > MAX_DESCRIPTION:
        raise EntrepError(f"A description has at most {MAX_DESCRIPTION:,} characters.")
    with state.store.writing():
        change = log(state.store, LABEL, author, given, frame)
        state.store.refresh([frame])
    return change


def subject_of(statement: Statement, store: Store) -> str:
    """Every wording of one search has one subject. Unknown words may be a name, and are not kept."""
    terms = ",".join("-" * term.negated + term.concept for term in statement.terms)
    others = statement.other_words, statement.denied_words
    return f"{_WORDS}{terms}:{store.pseudonym(repr(others)) if any(others) else ''}"


def terms_of(subject: str) -> list[tuple[str, bool]]:
    """Return each concept and whether it is denied, for a search that was understood in full."""
    if not subject.startswith(_WORDS) or not subject.endswith(":"):
        return []
    return [(term.removeprefix("-"), term[0] == "-") for term in subject[len(_WORDS) : -1].split(",") if term]


def mark(store: Store, subject: str, frame: int, relevant: bool | None, author: str | None) -> Change:
    return log(store, MARK, author, {"relevant": relevant}, frame, normalize_text(subject))


def marks_of(store: Store, subject: str) -> dict[int | None, bool | None]:
    found = changes(store, "subject = ? AND undone_by IS NULL", subject)
    return {change.frame: change.details["relevant"] for change in reversed(found)}


def use_latest_lesson(state: State) -> None:
    """Answer every frame with the last lesson that stands for this model, or as the model was trained."""
    store = state.store
    with store.writing():
        usable = {key for (key,) in store.rows("SELECT id FROM lessons WHERE accepted")}
        standing = (
            change.details["lesson"] for change in changes(store, "kind = ? AND undone_by IS NULL", LESSON)
        )
        lesson = next((key for key in standing if key in usable), 0)
        if lesson != store.settings()["lesson"]:
            store.set("lesson", lesson)
            store.answer_again(state.taught(lesson))


def undo(state: State, key: int, author: str | None) -> Change:
    store = state.store
    with store.writing():
        if not (found := changes(store, "id = ?", key)):
            raise NotFound(f"The library has no change {key}.")
        [change] = found
        if change.kind == REMOVAL or change.undone_by:
            raise EntrepError(
                "A removal cannot be undone." if change.kind == REMOVAL else "That is undone already."
            )
        store.run("UPDATE changes SET undone_by = ?, undone_at = ? WHERE id = ?", signed(author), now(), key)
        if change.kind == LABEL and change.frame:
            store.refresh([change.frame])
        elif change.kind == LESSON:
            use_latest_lesson(state)
        return changes(store, "id = ?", key)[0]
