"""A challenge's database, with an append-only log that is a hash chain."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from entrep.core.database import Database, Migrations, now
from entrep.core.files import digest_of

DATABASE = "challenge.sqlite"
PUBLIC, PRIVATE = SPLITS = "public", "private"


def _append_only(table: str) -> list[str]:
    return [
        f"CREATE TRIGGER {table}_{verb} BEFORE {verb} ON {table} BEGIN SELECT raise(ABORT, 'add only'); END"
        for verb in ("update", "delete")
    ]


_MIGRATIONS: Migrations = {
    "0001-challenge": (
        "CREATE TABLE settings (name TEXT PRIMARY KEY, value NOT NULL)",
        # A team's id is its account's. `disqualified` holds the reason.
        "CREATE TABLE teams (id INTEGER PRIMARY KEY, name TEXT NOT NULL, disqualified TEXT)",
        "CREATE TABLE agreements (digest TEXT PRIMARY KEY, version TEXT NOT NULL, text TEXT NOT NULL)",
        """CREATE TABLE acceptances (
            team INTEGER NOT NULL REFERENCES teams, agreement TEXT NOT NULL REFERENCES agreements,
            at TEXT NOT NULL, PRIMARY KEY (team, agreement)
        )""",
        "CREATE TABLE files (sha256 TEXT PRIMARY KEY, content BLOB NOT NULL)",
        # `predictions` is a digest of the first answers, however the file spelt them.
        """CREATE TABLE submissions (
            id INTEGER PRIMARY KEY AUTOINCREMENT, team INTEGER NOT NULL REFERENCES teams, track TEXT NOT NULL,
            phase TEXT NOT NULL, at TEXT NOT NULL, file TEXT NOT NULL, sha256 TEXT NOT NULL REFERENCES files,
            predictions TEXT NOT NULL, pretrained TEXT NOT NULL, outside_data TEXT NOT NULL
        )""",
        "CREATE INDEX submissions_by_team ON submissions (team, track, at)",
        # The ground truth that the scores were made with. The private one is here only once published.
        "CREATE TABLE truths (split TEXT PRIMARY KEY, digest TEXT NOT NULL, content TEXT NOT NULL)",
        """CREATE TABLE scores (
            submission INTEGER NOT NULL REFERENCES submissions, split TEXT NOT NULL, figures TEXT NOT NULL,
            outcomes TEXT NOT NULL, PRIMARY KEY (submission, split)
        )""",
        """CREATE TABLE finals (
            team INTEGER NOT NULL REFERENCES teams, track TEXT NOT NULL,
            submission INTEGER NOT NULL REFERENCES submissions, PRIMARY KEY (team, track)
        )""",
        """CREATE TABLE log (
            id INTEGER PRIMARY KEY, at TEXT NOT NULL, actor TEXT NOT NULL, event TEXT NOT NULL,
            details TEXT NOT NULL, hash TEXT NOT NULL
        )""",
        *(rule for table in ("log", "submissions", "files", "acceptances") for rule in _append_only(table)),
    ),
    # When the team's account was removed, if that was before publication.
    "0002-withdrawn-teams": ("ALTER TABLE teams ADD COLUMN withdrawn TEXT",),
}


@dataclass(frozen=True)
class Event:
    """`hash` covers this event and the hash before it, so that a change to an earlier event is detected."""

    id: int
    at: str
    actor: str
    event: str
    details: dict[str, Any]
    hash: str


def _chain_hash(previous: str | None, *fields: str) -> str:
    return digest_of(json.dumps([previous, *fields]).encode())


class ChallengeStore(Database):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder / DATABASE, _MIGRATIONS)

    def setting(self, name: str) -> Any:
        return self.value("SELECT value FROM settings WHERE name = ?", name)

    def set(self, name: str, value: object) -> None:
        self.run("INSERT OR REPLACE INTO settings VALUES (?, ?)", name, value)

    def log(self, actor: str, event: str, **details: object) -> None:
        """Call it in the transaction that makes the change, so that both are committed or neither is."""
        with self.writing():
            fields = now(), actor, event, json.dumps(details, ensure_ascii=False)
            previous = self.value("SELECT hash FROM log ORDER BY id DESC LIMIT 1")
            self.run("INSERT INTO log VALUES (NULL, ?, ?, ?, ?, ?)", *fields, _chain_hash(previous, *fields))

    def events(self, event: str | None = None) -> list[Event]:
        rows = self.rows("SELECT * FROM log WHERE event = coalesce(?, event) ORDER BY id", event)
        return [Event(n, at, who, what, json.loads(text), digest) for n, at, who, what, text, digest in rows]

    def first_broken_event(self) -> int | None:
        previous = None
        for key, *fields, digest in self.rows("SELECT * FROM log ORDER BY id"):
            if digest != (previous := _chain_hash(previous, *fields)):
                return int(key)
        return None
