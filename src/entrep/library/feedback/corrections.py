"""Store and undo corrections."""

from collections.abc import Iterable, Mapping

import numpy as np

from entrep.core.errors import Conflict, EntrepError, suggest
from entrep.core.names import label_key, normalize_text
from entrep.core.records import TYPES
from entrep.data.read import TYPE_WORDS
from entrep.library.regions import RegionNames
from entrep.library.session import LibrarySession
from entrep.library.storage.changes import (
    Change,
    changed_frames,
    changes_of_frame,
    get_change,
    log,
    set_undone,
    signed,
)
from entrep.library.storage.lessons import latest_active_lesson
from entrep.library.storage.patients import unmerge_patient
from entrep.library.storage.store import (
    CHOICE,
    DESCRIPTIONS,
    GROUP_LABEL,
    LABEL,
    LESSON,
    MERGE,
    MOVE,
    REMOVAL,
    SIGNATURE,
)

MAX_DESCRIPTION = 2000


def check_lengths(texts: Iterable[str]) -> None:
    if any(len(text) > MAX_DESCRIPTION for text in texts):
        raise EntrepError(f"A description has at most {MAX_DESCRIPTION:,} characters.")


def region_fields(regions: RegionNames, spelling: str, record: Mapping[str, str]) -> dict[str, str]:
    """Return what to store when a person chooses this region for a frame with this record."""
    chosen, stored = regions.resolve(spelling), record.get("region")
    region = regions.with_stored_side(chosen, stored)
    settled = regions.side(region if record.get("checked") == "region" else chosen)
    if not settled and regions.sides_differ(stored, record.get("side"), None):
        # No person chose between the two stored sides, so neither may pass for theirs.
        return {"region": chosen, "side": ""}
    return {"region": region}


def label_fields(
    regions: RegionNames, values: Mapping[str, str | None], record: Mapping[str, str]
) -> dict[str, str]:
    """Check a person's labels for a frame with this record, and return what to store."""
    fields = {name: normalize_text(value) for name, value in values.items() if value is not None}
    if not fields:
        raise EntrepError("Give a region, a type or a description.")
    if fields.get("region"):
        fields |= region_fields(regions, fields["region"], record)
    if kind := fields.get("type"):
        if label_key(kind) not in TYPE_WORDS:
            raise EntrepError(f'"{kind[:60]}" is not a type. {suggest(kind, TYPES)}')
        fields["type"] = TYPE_WORDS[label_key(kind)]
    if fields.keys() & DESCRIPTIONS:
        fields = dict.fromkeys(DESCRIPTIONS, "") | fields
    check_lengths(fields.values())
    return fields


def correct(
    session: LibrarySession,
    frame: int,
    values: Mapping[str, str | None],
    author: str | None,
    revision: int | None = None,
) -> Change:
    """None leaves a value as it is, and "" takes it away. A new description replaces both languages.

    With the `revision` that the author saw, a record that has changed since is not overwritten.
    """
    fields = label_fields(session.regions(), values, session.store.frame(frame).record)
    with session.store.writing():
        if revision not in (None, session.store.frame(frame).revision):
            for latest in changes_of_frame(session.store, frame)[:1]:
                if (latest.details, latest.author, latest.undone_by) == (fields, signed(author), None):
                    return latest  # The same request again, after its reply was lost.
            raise Conflict("Someone has changed this frame meanwhile, so yours was not saved.")
        change = log(session.store, LABEL, author, fields, frame)
        session.store.refresh([frame])
    return change


def use_latest_lesson(session: LibrarySession) -> None:
    """Recompute all vectors with this model's latest lesson that is not undone, or with none."""
    store = session.store
    with store.writing():
        if (lesson := latest_active_lesson(store)) != store.settings()["lesson"]:
            old, new = session.engine(), session.with_lesson(lesson)
            if (
                old.heads.image
                and new.heads.image
                and not np.array_equal(old.heads.image.weight, new.heads.image.weight)
            ):
                store.advance("rebuilds")  # The index of the image vectors must be made again too.
            store.set("lesson", lesson)
            store.recompute_vectors(new)


def undo(session: LibrarySession, key: int, author: str | None) -> Change:
    store = session.store
    with store.writing():
        change = get_change(store, key)
        if change.kind == REMOVAL:
            raise EntrepError("A removal cannot be undone.")
        if change.kind == SIGNATURE:
            raise EntrepError("A signed report is kept. Change the examination, and sign a new version.")
        if change.undone_by:
            raise EntrepError("That is undone already.")
        set_undone(store, key, author)
        if change.kind in (LABEL, CHOICE) and change.frame:
            store.refresh([change.frame])
        elif change.kind in (MOVE, GROUP_LABEL):
            store.refresh(changed_frames(store, key))
        elif change.kind == MERGE:
            unmerge_patient(store, change.details["merged"])
        elif change.kind == LESSON:
            use_latest_lesson(session)
        return get_change(store, key)
