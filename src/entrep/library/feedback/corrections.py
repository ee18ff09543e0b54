"""Store and undo corrections."""

from collections.abc import Mapping

from entrep.core.errors import EntrepError, suggest
from entrep.core.names import label_key, normalize_text
from entrep.core.records import TYPES
from entrep.data.read import TYPE_WORDS
from entrep.library.session import LibrarySession
from entrep.library.storage.changes import Change, get_change, log, set_undone
from entrep.library.storage.lessons import latest_standing_lesson
from entrep.library.storage.store import LABEL, LESSON, REMOVAL

MAX_DESCRIPTION = 2000
_DESCRIPTIONS = ("description", "description_en")


def correct(
    session: LibrarySession, frame: int, values: Mapping[str, str | None], author: str | None
) -> Change:
    """None leaves a value as it is, and "" takes it away. A new description replaces both languages."""
    given = {name: normalize_text(value) for name, value in values.items() if value is not None}
    if not given:
        raise EntrepError("Give a region, a type or a description.")
    if given.get("region"):
        given["region"] = session.regions().resolve(given["region"])
    if kind := given.get("type"):
        if label_key(kind) not in TYPE_WORDS:
            raise EntrepError(f'"{kind[:60]}" is not a type. {suggest(kind, TYPES)}')
        given["type"] = TYPE_WORDS[label_key(kind)]
    if given.keys() & _DESCRIPTIONS:
        given = dict.fromkeys(_DESCRIPTIONS, "") | given
    if max(map(len, given.values())) > MAX_DESCRIPTION:
        raise EntrepError(f"A description has at most {MAX_DESCRIPTION:,} characters.")
    with session.store.writing():
        change = log(session.store, LABEL, author, given, frame)
        session.store.refresh([frame])
    return change


def use_latest_lesson(session: LibrarySession) -> None:
    """Answer every frame with the last lesson that stands for this model, or as the model was trained."""
    store = session.store
    with store.writing():
        if (lesson := latest_standing_lesson(store)) != store.settings()["lesson"]:
            store.set("lesson", lesson)
            store.answer_again(session.taught(lesson))


def undo(session: LibrarySession, key: int, author: str | None) -> Change:
    store = session.store
    with store.writing():
        change = get_change(store, key)
        if change.kind == REMOVAL or change.undone_by:
            raise EntrepError(
                "A removal cannot be undone." if change.kind == REMOVAL else "That is undone already."
            )
        set_undone(store, key, author)
        if change.kind == LABEL and change.frame:
            store.refresh([change.frame])
        elif change.kind == LESSON:
            use_latest_lesson(session)
        return get_change(store, key)
