"""Accounts, sessions and API tokens. Only hashes of passwords and tokens are stored."""

import secrets
import threading
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from entrep.core.database import Database, Migrations, now
from entrep.core.errors import EntrepError, NotFound, suggest
from entrep.core.files import digest_of
from entrep.core.names import name_key, normalize_text

ACCOUNTS = "accounts.sqlite"
SESSION = timedelta(hours=12)
MAX_NAME, PASSWORD_LENGTHS = 60, range(8, 201)
MAX_TOKENS = 20

_MIGRATIONS: Migrations = {
    "0001-accounts": (
        """CREATE TABLE accounts (
            id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, key TEXT NOT NULL UNIQUE,
            role TEXT NOT NULL, password TEXT NOT NULL, created TEXT NOT NULL
        )""",
        # A session expires, and an API token does not.
        """CREATE TABLE tokens (
            id INTEGER PRIMARY KEY AUTOINCREMENT, digest TEXT NOT NULL UNIQUE,
            account INTEGER NOT NULL REFERENCES accounts ON DELETE CASCADE,
            created TEXT NOT NULL, expires TEXT
        )""",
    ),
}
# Argon2id. Each hash takes 19 MiB, so only two run at once.
_HASHER = PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)
_HASHING = threading.Semaphore(2)


@dataclass(frozen=True)
class Account:
    id: int
    name: str
    role: str


@dataclass(frozen=True)
class Token:
    id: int
    created: str


def _password_bytes(password: str) -> bytes:
    """Keyboards compose Vietnamese letters in different ways."""
    return unicodedata.normalize("NFC", password).encode(errors="replace")


def _hashed(password: str) -> str:
    if len(password) not in PASSWORD_LENGTHS:
        raise EntrepError(f"A password has {PASSWORD_LENGTHS[0]} to {PASSWORD_LENGTHS[-1]} characters.")
    with _HASHING:
        return _HASHER.hash(_password_bytes(password))


@cache
def _dummy_hash() -> str:
    return _hashed(secrets.token_urlsafe())


def _digest(token: str) -> str:
    return digest_of(token.encode(errors="replace"))


class Accounts(Database):
    """`roles` go from the least to the most trusted."""

    def __init__(self, folder: Path, roles: Sequence[str]) -> None:
        with suppress(OSError):  # Opening it will say what is wrong.
            (folder / ACCOUNTS).touch(0o600, exist_ok=False)
        super().__init__(folder / ACCOUNTS, _MIGRATIONS)
        self.roles = roles

    def all(self) -> list[Account]:
        return [Account(*row) for row in self.rows("SELECT id, name, role FROM accounts ORDER BY key")]

    def exist(self) -> bool:
        return bool(self.value("SELECT 1 FROM accounts"))

    def named(self, name: str) -> Account:
        for row in self.rows("SELECT id, name, role FROM accounts WHERE key = ?", name_key(name)):
            return Account(*row)
        raise NotFound(f'There is no account "{normalize_text(name)[:MAX_NAME]}".')

    def numbered(self, key: int) -> Account:
        for row in self.rows("SELECT id, name, role FROM accounts WHERE id = ?", key):
            return Account(*row)
        raise NotFound(f"There is no account {key}.")

    def _check_role(self, role: str) -> None:
        if role not in self.roles:
            raise EntrepError(f'"{role[:40]}" is not a role. {suggest(role, self.roles)}')

    def _check_top_role_remains(self) -> None:
        if not self.value("SELECT 1 FROM accounts WHERE role = ?", self.roles[-1]):
            raise EntrepError(f'At least one account must have the role "{self.roles[-1]}".')

    def add(self, name: str, role: str, password: str) -> Account:
        name = normalize_text(name)
        if not 0 < len(name) <= MAX_NAME or not name.isprintable():
            raise EntrepError(f"A name has 1 to {MAX_NAME} printable characters.")
        self._check_role(role)
        hashed = _hashed(password)
        with self.writing():
            if self.value("SELECT 1 FROM accounts WHERE key = ?", name_key(name)):
                raise EntrepError(f'The name "{name}" is taken.')
            values = name, name_key(name), role, hashed, now()
            key = self.run("INSERT INTO accounts VALUES (NULL, ?, ?, ?, ?, ?)", *values)
            self._check_top_role_remains()
        return Account(key, name, role)

    def set_role(self, account: Account, role: str) -> None:
        self._check_role(role)
        with self.writing():
            self.run("UPDATE accounts SET role = ? WHERE id = ?", role, account.id)
            self._check_top_role_remains()

    def set_password(self, account: Account, password: str) -> None:
        """It ends the account's sessions and tokens, since the old password may have made them."""
        hashed = _hashed(password)
        with self.writing():
            self.run("UPDATE accounts SET password = ? WHERE id = ?", hashed, account.id)
            self.run("DELETE FROM tokens WHERE account = ?", account.id)

    def remove(self, account: Account) -> None:
        with self.writing():
            self.run("DELETE FROM accounts WHERE id = ?", account.id)
            self._check_top_role_remains()

    def was_removed(self, key: int) -> bool:
        """Ids are never used twice. One that was never given out means a lost or older database."""
        last = self.value("SELECT seq FROM sqlite_sequence WHERE name = 'accounts'") or 0
        return key <= last and not self.value("SELECT 1 FROM accounts WHERE id = ?", key)

    def verify(self, name: str, password: str) -> Account | None:
        """An unknown name takes as long as a wrong password."""
        stored = self.value("SELECT password FROM accounts WHERE key = ?", name_key(name))
        hashed = stored or _dummy_hash()
        with _HASHING, suppress(VerificationError):
            _HASHER.verify(hashed, _password_bytes(password))
            return self.named(name)
        return None

    def issue(self, account: Account, lifetime: timedelta | None = None) -> str:
        """Return a new session, or without `lifetime` an API token. It cannot be shown again."""
        token = f"entrep_{secrets.token_urlsafe(32)}"
        expires = lifetime and (datetime.now(UTC) + lifetime).isoformat(timespec="milliseconds")
        with self.writing():
            if not lifetime and len(self.tokens(account)) >= MAX_TOKENS:
                raise EntrepError(f"An account has at most {MAX_TOKENS} tokens. Revoke one first.")
            self.run("DELETE FROM tokens WHERE expires < ?", now())
            row = _digest(token), account.id, now(), expires
            self.run("INSERT INTO tokens VALUES (NULL, ?, ?, ?, ?)", *row)
        return token

    def holder(self, token: str) -> Account | None:
        query = "SELECT account FROM tokens WHERE digest = ? AND (expires IS NULL OR expires > ?)"
        return self.numbered(key) if (key := self.value(query, _digest(token), now())) else None

    def tokens(self, account: Account) -> list[Token]:
        query = "SELECT id, created FROM tokens WHERE account = ? AND expires IS NULL ORDER BY id"
        return [Token(*row) for row in self.rows(query, account.id)]

    def revoke(self, account: Account, key: int) -> None:
        if key not in [token.id for token in self.tokens(account)]:
            raise NotFound(f"This account has no token {key}.")
        self.run("DELETE FROM tokens WHERE id = ?", key)

    def end(self, token: str) -> None:
        self.run("DELETE FROM tokens WHERE digest = ?", _digest(token))
