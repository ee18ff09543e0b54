"""A library's database: settings, frames, and their records."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from entrep.core.database import Database
from entrep.core.errors import NotFound
from entrep.core.names import name_key
from entrep.library.storage.filing import examination_number, patient_called
from entrep.library.storage.layout import DATABASE
from entrep.library.storage.schema import MIGRATIONS
from entrep.model.engine import Engine, FrameFeatures

# Where a fact came from, the least trusted first. A person's label is above them all.
DEFAULT, NAME, TAGS, TABLE, PERSON = "default", "name", "tags", "table", "person"
IMPORTED_SOURCES = DEFAULT, NAME, TAGS, TABLE
# The kinds of change.
LABEL, MARK, LESSON, REMOVAL = "label", "mark", "lesson", "removal"
MOVE, MERGE, CHOICE, CONCLUSION, SIGNATURE = "move", "merge", "choice", "conclusion", "signature"
GROUP_LABEL = "group"
DESCRIPTIONS = "description_en", "description"
_LABELS, _FILING = ("region", "side", "type", *DESCRIPTIONS), ("group", "date")
_CORRECTIONS = f"""SELECT details FROM changes WHERE undone_by IS NULL AND (
    frame = ?1 AND kind IN ('{LABEL}', '{CHOICE}')
    OR id IN (SELECT change FROM changed_frames WHERE frame = ?1)
) ORDER BY id"""
FRAMES_AT_ONCE = 2048
_ROW, _WITH_VECTORS = "id, content, time, record, flag", "FROM frames JOIN vectors ON frame = id WHERE"

Facts = dict[str, str]
FactsBySource = Mapping[str, Mapping[str, str]]


class Epoch(NamedTuple):
    """Counts the times that all frames changed, and that some were removed. Either starts a new snapshot."""

    rewrites: int
    removals: int

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Epoch":
        """The setting "epoch" counts both."""
        return cls(settings["epoch"] - (removals := settings.get("removals", 0)), removals)


@dataclass(frozen=True)
class Frame:
    """`time` and `spans` are None for a still. `revision` changes whenever the record may have."""

    id: int
    content: int
    digest: str
    time: float | None
    examination: int | None
    revision: int
    spans: list[tuple[float, float]] | None
    record: Facts


def blob(vector: np.ndarray) -> bytes:
    return vector.astype("<f4").tobytes()


def matrix(blobs: Sequence[bytes]) -> np.ndarray:
    return np.frombuffer(b"".join(blobs), "<f4").reshape(len(blobs), len(blobs[0]) // 4 if blobs else 0)


def feature_blobs(encoding: FrameFeatures) -> tuple[bytes, bytes | None]:
    return blob(encoding.features), None if encoding.patches is None else encoding.patches.tobytes()


def no_frame(frame: int) -> NotFound:
    return NotFound(f"The library has no frame {frame}.")


class LibraryStore(Database):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder / DATABASE, MIGRATIONS)
        self.folder = self.path.parent

    def settings(self) -> dict[str, Any]:
        return dict(self.rows("SELECT name, value FROM settings"))

    def set(self, name: str, value: str | int) -> None:
        self.run("INSERT OR REPLACE INTO settings VALUES (?, ?)", name, value)

    def advance(self, counter: str) -> int:
        """Raise "revision" after changing some frames, and "epoch" after removing any or changing all."""
        with self.writing():
            query = """INSERT INTO settings VALUES (?, 1)
                ON CONFLICT (name) DO UPDATE SET value = value + 1 RETURNING value"""
            return int(self.value(query, counter))

    @cached_property
    def _salt(self) -> bytes:
        return bytes.fromhex(self.settings()["salt"])

    def pseudonym(self, text: str) -> str:
        """Return a token that is always the same in this library, and means nothing outside it."""
        return hashlib.blake2b(text.encode(errors="replace"), key=self._salt, digest_size=8).hexdigest()

    def count(self, after: int = 0) -> int:
        return int(self.value("SELECT count(*) FROM frames" + f" WHERE id > {after:d}" * bool(after)))

    def last_frame(self) -> int:
        """Unlike a count, this takes no pass over the frames."""
        return int(self.value("SELECT coalesce(max(id), 0) FROM frames"))

    def ids(self) -> np.ndarray:
        """As one text, a million come several times sooner than as rows."""
        listed = self.value("SELECT coalesce(group_concat(id), '') FROM frames")
        return np.sort(np.fromstring(listed, np.int64, sep=","))

    def _frames(self, where: str, *values: object) -> list[Frame]:
        rows = self.rows(
            "SELECT frames.id, content, digest, time, examination, revision, spans, record FROM frames"
            f" JOIN contents ON contents.id = content WHERE {where} ORDER BY frames.id",
            *values,
        )
        return [Frame(*row[:6], row[6] and json.loads(row[6]), json.loads(row[7])) for row in rows]  # type: ignore[call-arg]

    def frame(self, frame: int) -> Frame:
        if not (matches := self._frames("frames.id = ?", frame)):
            raise no_frame(frame)
        return matches[0]

    def frames(self, ids: Iterable[int]) -> list[Frame]:
        """As `frame` for each distinct id, in one query."""
        wanted = [*dict.fromkeys(map(int, ids))]
        rows = self._frames("frames.id IN (SELECT value FROM json_each(?))", json.dumps(wanted))
        found = {frame.id: frame for frame in rows}
        try:
            return [found[frame] for frame in wanted]
        except KeyError as error:
            raise no_frame(error.args[0]) from None

    def frames_of(self, contents: Iterable[int]) -> list[Frame]:
        return self._frames("content IN (SELECT value FROM json_each(?))", json.dumps([*contents]))

    def frames_in(self, examination: int) -> list[Frame]:
        return self._frames("examination = ?", examination)

    def still(self, digest: str) -> Frame | None:
        return next(iter(self._frames("digest = ? AND time IS NULL", digest)), None)

    def digest(self, content: int) -> str:
        return self.value("SELECT digest FROM contents WHERE id = ?", content)

    def changed_rows(self, revision: int, last: int) -> list[Any]:
        """Return id, content, time, record and flag of the frames up to `last` that changed since then."""
        return self.rows(f"SELECT {_ROW} {_WITH_VECTORS} revision > ? AND +id <= ?", revision, last)

    def rows_after(self, last: int, with_embeddings: bool) -> Iterator[list[Any]]:
        """As `changed_rows`, for later frames, in batches and with their three vector blobs."""
        embeddings = "image, text" if with_embeddings else "x'', x''"
        return self.batches(f"SELECT {_ROW}, {embeddings}, evidence {_WITH_VECTORS} id >", last)

    def encoding_of(self, frame: int, engine: Engine) -> FrameFeatures:
        query = "SELECT features, patches, flag FROM features JOIN vectors USING (frame) WHERE frame = ?"
        for features, patches, flag in self.rows(query, frame):
            head = engine.heads.patches
            grid = np.frombuffer(patches, np.int8).reshape(-1, len(head.bias)) if patches and head else None
            return FrameFeatures("", np.frombuffer(features, "<f4"), flag, grid)
        raise no_frame(frame)

    def features(self, frames: Iterable[int]) -> np.ndarray:
        query = "SELECT features FROM features WHERE frame = ?"
        blobs = [self.value(query, frame) for frame in frames]
        if None in blobs:
            raise NotFound("A frame was removed meanwhile. Try again.")
        return matrix(blobs)

    def vectors_of(self, kind: str, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return those of the frames that still exist, and their "image" or "text" vectors."""
        query = f"SELECT frame, {kind} FROM json_each(?) JOIN vectors ON frame = value ORDER BY key"
        rows = self.rows(query, json.dumps(frames.tolist()))
        return np.array([row[0] for row in rows], np.int64), matrix([row[1] for row in rows])

    def batches(self, query: str, last: int = 0) -> Iterator[list[Any]]:
        """Page through a query that ends in a comparison of its first column, such as `WHERE frame >`."""
        while rows := self.rows(f"{query} ? ORDER BY 1 LIMIT {FRAMES_AT_ONCE}", last):
            yield rows
            last = rows[-1][0]

    def write_vectors(
        self, engine: Engine, frames: Sequence[int], features: np.ndarray, flags: Sequence[str | None]
    ) -> None:
        vectors = engine.vectors(features)
        rows = [
            (frame, engine.flag(features[n], flags[n]), *map(blob, vectors.row(n).arrays()))
            for n, frame in enumerate(frames)
        ]
        with self.writing() as db:
            db.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?, ?, ?)", rows)

    def recompute_vectors(self, engine: Engine) -> None:
        """Give every frame these heads' vectors."""
        query = "SELECT frame, features, flag FROM features LEFT JOIN vectors USING (frame) WHERE frame >"
        with self.writing():
            for rows in self.batches(query):
                frames, features, flags = zip(*rows, strict=True)
                self.write_vectors(engine, frames, matrix(features), flags)
            self.advance("epoch")

    def facts_with_sources(self, frame: int) -> dict[str, tuple[str, str]]:
        """Return each current fact, with its source. A person's empty value takes a fact away."""
        rows = self.rows("SELECT name, value, source FROM facts WHERE frame = ?", frame)
        rows.sort(key=lambda row: IMPORTED_SOURCES.index(row[2]))
        facts = {name: (value, source) for name, value, source in rows}
        if study := facts.pop("study", None):  # One study is one patient's, even where nobody says whose.
            facts.setdefault("group", study)
        for (details,) in self.rows(_CORRECTIONS, frame):
            given = json.loads(details)
            facts |= {name: (given[name], PERSON) for name in (*_LABELS, *_FILING) if name in given}
        if "group" in facts and (merged := self.merged_id(facts["group"][0])):
            facts["group"] = merged, PERSON
        return facts

    def region_sources(self, frames: Sequence[Frame]) -> dict[int, str]:
        """Return the source of each region that these frames have, as `facts_with_sources` gives it."""
        query = """SELECT frame, source FROM json_each(?) AS ids
            JOIN facts ON frame = ids.value WHERE name = 'region'"""
        rows = self.rows(query, json.dumps([frame.id for frame in frames]))
        imported = dict(sorted(rows, key=lambda row: IMPORTED_SOURCES.index(row[1])))
        return imported | {frame.id: PERSON for frame in frames if frame.record.get("checked") == "region"}

    def merged_id(self, patient: str) -> str | None:
        """Return the ID that this one was merged into, if it was."""
        with self.reading() as db:
            known = patient_called(db, patient)
        return known[1] if known and name_key(known[1]) != name_key(patient) else None

    def record_of(self, frame: int) -> Facts:
        """`checked` is "region" where a person settled that, and "other" where they gave another label."""
        facts = self.facts_with_sources(frame)
        record = {name: value for name, (value, _) in facts.items() if value}
        if corrected := [name for name in _LABELS if name in facts and facts[name][1] == PERSON]:
            record["checked"] = "region" if "region" in corrected else "other"
        return record

    def refresh(self, frames: Iterable[int]) -> None:
        """Call after changing these frames' facts, labels or patients."""
        update = "UPDATE frames SET record = ?, examination = ?, revision = ? WHERE id = ?"
        with self.writing() as db:
            revision = self.advance("revision")
            for frame in sorted(frames):
                record = self.record_of(frame)
                examination = examination_number(db, record.get("group"), record.get("date"))
                text = json.dumps(record, ensure_ascii=False, sort_keys=True)
                db.execute(update, (text, examination, revision, frame))

    def import_facts(self, content: int, facts: FactsBySource) -> list[int]:
        """Give the facts to each frame of a file, and return those. One that is no longer given is kept."""
        frames = [frame for (frame,) in self.rows("SELECT id FROM frames WHERE content = ?", content)]
        rows = [(f, source, *fact) for f in frames for source in facts for fact in facts[source].items()]
        with self.writing() as db:
            db.executemany("INSERT OR REPLACE INTO facts VALUES (?, ?, ?, ?)", rows)
        return frames
