"""Teams, and the agreement that they accept."""

from dataclasses import dataclass

from entrep.challenge.challenge import Challenge
from entrep.core.database import now
from entrep.core.errors import EntrepError, NotFound, Refused
from entrep.core.names import name_key, normalize_text

MAX_REASON = 1000


@dataclass(frozen=True)
class Team:
    """`disqualified` is the reason, and `withdrawn` when its account was removed. Neither is ranked."""

    id: int
    name: str
    disqualified: str | None
    withdrawn: str | None = None


def teams(challenge: Challenge) -> list[Team]:
    return [Team(*row) for row in challenge.store.rows("SELECT * FROM teams ORDER BY id")]


def numbered(challenge: Challenge, key: int) -> Team:
    for row in challenge.store.rows("SELECT * FROM teams WHERE id = ?", key):
        return Team(*row)
    raise NotFound(f"There is no team {key}.")


def named(challenge: Challenge, name: str) -> Team:
    for team in reversed(teams(challenge)):
        if name_key(team.name) == name_key(name):
            return team
    raise NotFound(f'There is no team "{normalize_text(name)[:60]}".')


def check_name_is_free(challenge: Challenge, name: str) -> None:
    """A name stays its team's when the account is gone, since results and the log go by names."""
    if name_key(name) in {name_key(team.name) for team in teams(challenge)}:
        raise EntrepError(f'The name "{normalize_text(name)}" is taken.')


def withdraw(challenge: Challenge, team: Team) -> None:
    """Take a team whose account is gone off the boards. A published ranking stays as it is."""
    with challenge.store.writing():
        if not challenge.published() and not numbered(challenge, team.id).withdrawn:
            challenge.store.run("UPDATE teams SET withdrawn = ? WHERE id = ?", now(), team.id)
            challenge.store.log("entrep", "withdrawn", team=team.name)


def enrol(challenge: Challenge, key: int, name: str) -> Team:
    """Return an account's team, which is made when it is first seen."""
    store, query = challenge.store, "SELECT 1 FROM teams WHERE id = ?"
    if not store.value(query, key):
        with store.writing():
            if not store.value(query, key):
                store.run("INSERT INTO teams (id, name) VALUES (?, ?)", key, name)
                store.log(name, "registered")
    return numbered(challenge, key)


def has_accepted(challenge: Challenge, team: Team) -> bool:
    query = "SELECT 1 FROM acceptances WHERE team = ? AND agreement = ?"
    return bool(challenge.store.value(query, team.id, challenge.rules().agreement.digest))


def check_admitted(challenge: Challenge, team: Team) -> None:
    if team.disqualified:
        raise Refused(f"This team is disqualified: {team.disqualified}")
    if not has_accepted(challenge, team):
        raise Refused(f"Accept version {challenge.rules().agreement.version} of the usage agreement first.")


def accept(challenge: Challenge, team: Team, version: str) -> None:
    """`version` is the one that the team read, or its digest."""
    store, agreement = challenge.store, challenge.rules().agreement
    if version not in (agreement.version, agreement.digest):
        raise Refused(f"The agreement has changed. Read version {agreement.version} first.")
    if has_accepted(challenge, team):
        return
    with store.writing():
        row = agreement.digest, agreement.version, agreement.text
        store.run("INSERT OR IGNORE INTO agreements VALUES (?, ?, ?)", *row)
        store.run("INSERT OR IGNORE INTO acceptances VALUES (?, ?, ?)", team.id, agreement.digest, now())
        store.log(team.name, "accepted", version=agreement.version, digest=agreement.digest)


def disqualify(challenge: Challenge, team: Team, reason: str | None, organiser: str) -> None:
    """None lets the team back in. Its submissions stay on record either way."""
    if reason is not None and not 0 < len(reason := normalize_text(reason)) <= MAX_REASON:
        raise EntrepError(f"Give a reason, of at most {MAX_REASON:,} characters.")
    with challenge.store.writing():
        challenge.store.run("UPDATE teams SET disqualified = ? WHERE id = ?", reason, team.id)
        event = "disqualified" if reason else "reinstated"
        challenge.store.log(organiser, event, team=team.name, reason=reason)
