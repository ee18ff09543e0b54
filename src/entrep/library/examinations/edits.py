"""What people change about examinations: whose frames are, which frame is shown, and the conclusion."""

import unicodedata
from collections.abc import Iterable

from entrep.core.dates import DateLike, read_date
from entrep.core.errors import Conflict, EntrepError
from entrep.core.names import normalize_text
from entrep.library.examinations.layout import lay_out
from entrep.library.examinations.lines import findings_named
from entrep.library.feedback.corrections import check_lengths, correct, region_fields
from entrep.library.query.mending import mend
from entrep.library.session import LibrarySession
from entrep.library.storage import patients
from entrep.library.storage.changes import Change, link_frames, log, set_subject
from entrep.library.storage.conclusions import conclusion_of
from entrep.library.storage.examinations import examination_subject, numbered_examination
from entrep.library.storage.store import CHOICE, CONCLUSION, DESCRIPTIONS, MERGE, MOVE, Facts, LibraryStore

MAX_PATIENT_ID, MAX_CONCLUSION, MAX_HEADING, MAX_HEADING_LINES = 200, 2000, 400, 5
NO_FRAMES = "This examination has no frames any more."
_HEADING = "heading"


def _paragraphs(text: str) -> str:
    lines = (normalize_text(line) for line in text.splitlines())
    return "\n".join(
        "".join(c for c in line if unicodedata.category(c) not in ("Cc", "Cf")) for line in lines if line
    )


def reassign(
    store: LibraryStore, frames: Iterable[int], patient: str | None, date: DateLike | None, author: str | None
) -> Change:
    """None leaves a value as it is, and "" takes it away. A video's frames move together."""
    fields: dict[str, object] = {}
    if patient is not None:
        fields["group"] = name = " ".join(_paragraphs(str(patient)).splitlines())
        if len(name) > MAX_PATIENT_ID or (patient and not name):
            raise EntrepError(f"A patient's ID has 1 to {MAX_PATIENT_ID} characters.")
    if date is not None:
        fields["date"] = read_date(date) if date else ""
    if not fields:
        raise EntrepError("Give a patient or a date.")
    with store.writing():
        if not (moved := store.frames_of({store.frame(frame).content for frame in frames})):
            raise EntrepError("No frames are selected.")
        change, ids = log(store, MOVE, author, fields | {"frames": len(moved)}), [frame.id for frame in moved]
        link_frames(store, change.id, ids)
        store.refresh(ids)
        targets = {store.frame(frame).examination for frame in ids}
        target = targets.pop() if len(targets) == 1 else None
        return set_subject(store, change.id, examination_subject(target)) if target else change


def merge(store: LibraryStore, patient: str, into: str, author: str | None) -> Change:
    with store.writing():
        merged, target = (patients.patient_with_id(store, name) for name in (patient, into))
        if merged.number == target.number:
            raise EntrepError("Those two IDs are one patient already.")
        patients.merge_patient(store, merged, target)
        details = {"merged": merged.id, "into": target.id}
        return log(store, MERGE, author, details, subject=patients.patient_subject(target.number))


def choose(session: LibrarySession, frame: int, region: str | None, author: str | None) -> Change:
    """Taking a frame from elsewhere, or putting it in a confirmed frame's place, also records its region."""
    store = session.store
    with session.reading() as snapshot:
        stored, placement = store.frame(frame), snapshot.region_columns.placement(snapshot.row(frame))
        if stored.examination is None:
            raise EntrepError("That frame names no patient, so it is in no examination.")
        if (region := snapshot.regions.resolve(region) if region else placement.shown) is None:
            raise EntrepError("That frame has no region yet. Give one.")
        shown = lay_out(snapshot, numbered_examination(store, stored.examination)).regions
        is_confirmed = any(other.region == region and not other.frame.guessed for other in shown)
    must_record = region != placement.shown or (is_confirmed and placement.guessed)
    details = region_fields(snapshot.regions, region, stored.record) if must_record else {}
    with store.writing():
        change = log(store, CHOICE, author, details, frame)
        if details:
            store.refresh([frame])
    return change


def save_line(
    session: LibrarySession, number: int, frame: int, texts: Facts, seen: Facts | None, author: str | None
) -> Change:
    """Store a region's line on the frame that it shows, which confirms that frame's region.

    `seen` is the stored line that the author saw. Another one, or another frame, is not overwritten.
    """
    with session.reading() as snapshot:
        regions = lay_out(snapshot, numbered_examination(session.store, number)).regions
        shown = next((examined for examined in regions if examined.frame.frame == frame), None)
        texts = {name: normalize_text(text) for name, text in texts.items() if text.strip()}
        if shown is None or shown.line.stored not in (texts, shown.line.stored if seen is None else seen):
            raise Conflict("Someone has changed this region meanwhile, so your line was not saved.")
        check_lengths(texts.values())
        if mend(snapshot, shown.region, texts) is not None:
            raise EntrepError("The line names another side or organ than this frame's. Correct one of them.")
        edited = {name: text for name, text in texts.items() if text != shown.line.stored.get(name)}
        meanings = {
            frozenset(findings_named(snapshot.text_pipeline.parser, text, None)) for text in texts.values()
        }
        if len(edited) == 1 and len(meanings) > 1 and len(shown.line.stored) > 1:
            texts = edited  # The other language still says what the line said before.
    labels = dict.fromkeys(DESCRIPTIONS, "") | texts | {"region": shown.region}
    return correct(session, frame, labels, author, shown.frame.revision)


def conclude(
    store: LibraryStore, number: int, text: str, author: str | None, seen: str | None = None
) -> Change:
    """`seen` is the conclusion that the author last saw. Another one is not overwritten."""
    if len(text := _paragraphs(text)) > MAX_CONCLUSION:
        raise EntrepError(f"A conclusion has at most {MAX_CONCLUSION:,} characters.")
    with store.writing():
        number = numbered_examination(store, number).number
        if not (frames := store.frames_in(number)):
            raise Conflict(NO_FRAMES)
        if seen is not None and conclusion_of(store, number) not in (seen, text):
            raise Conflict("Someone has changed the conclusion meanwhile, so yours was not saved.")
        change = log(store, CONCLUSION, author, {CONCLUSION: text}, subject=examination_subject(number))
        link_frames(store, change.id, (frame.id for frame in frames))
        return change


def heading_of(store: LibraryStore) -> str:
    return str(store.settings().get(_HEADING, ""))


def set_heading(store: LibraryStore, text: str) -> None:
    if len(text := _paragraphs(text)) > MAX_HEADING or text.count("\n") >= MAX_HEADING_LINES:
        raise EntrepError(f"A heading has at most {MAX_HEADING} characters, in {MAX_HEADING_LINES} lines.")
    store.set(_HEADING, text)
