"""What a served library does by itself, one thing at a time: learn, back up, and switch to another model."""

import json
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Literal

from entrep.core.errors import EntrepError, first_line
from entrep.core.parallel import yield_to_searches
from entrep.core.progress import silently
from entrep.fitting.lessons.refit import TooFewLabels
from entrep.library.feedback.examples import size_step
from entrep.library.feedback.lessons import learn_automatically
from entrep.library.maintenance.rebuild import rebuild
from entrep.library.maintenance.scheduled_backups import back_up_on_schedule, is_due, last_backup
from entrep.library.session import LibrarySession
from entrep.library.storage.changes import label_counts
from entrep.library.storage.preferences import preferences_of
from entrep.model.engine import Engine

Chore = Literal["learning", "backup", "switch"]
_POLL_SECONDS, _RETRY_SECONDS = 1.0, {"learning": 10, "backup": 600, "switch": 0}
_LEARNT_FROM = "learnt from"


@dataclass(frozen=True)
class HousekeepingStatus:
    """`doing` is the chore under way, with its progress. `problems` says why a chore last failed.

    `learning_due` says that there are labels or frames that no lesson has seen yet.
    """

    doing: Chore | None
    done: int
    total: int
    problems: dict[str, str]
    learning_due: bool = False
    last_backup: str | None = None


class _Interrupted(Exception):
    pass


class Housekeeper:
    def __init__(self, session: LibrarySession) -> None:
        self._session, self._store, self._stop = session, session.store, threading.Event()
        self._status = HousekeepingStatus(None, 0, 0, {})
        self._next_model: Engine | None = None
        self._not_before: dict[str, float] = {}
        self._thread = threading.Thread(target=self._keep_house, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        self._thread.join()

    def switch_model(self, engine: Engine) -> None:
        if self._next_model:
            raise EntrepError("The library is already switching to another model.")
        self._next_model = engine

    def try_again(self) -> None:
        """Call when the preferences have changed, which may have mended what failed."""
        self._not_before.clear()

    def status(self) -> HousekeepingStatus:
        preferences, status = preferences_of(self._store), self._status
        idle = {"learning"} if not preferences.learns_by_itself else set()
        idle |= {"backup"} if not preferences.backup else set()
        return replace(
            status,
            doing=status.doing or ("switch" if self._next_model else None),
            problems={chore: cause for chore, cause in status.problems.items() if chore not in idle},
            learning_due=preferences.learns_by_itself and self._unlearnt() is not None,
            last_backup=last_backup(self._store, preferences.backup) if preferences.backup else None,
        )

    def _unlearnt(self) -> str | None:
        """Return what stands for the labels and frames as they are, unless a lesson has seen just those."""
        settings = self._store.settings()
        state = json.dumps(
            [settings["model"], *label_counts(self._store), size_step(self._store.last_frame())]
        )
        return None if state == settings.get(_LEARNT_FROM) else state

    def _learn(self, state: str) -> str | None:
        try:
            is_accepted = learn_automatically(self._session)
        except TooFewLabels:
            is_accepted = True
        self._store.set(_LEARNT_FROM, state)
        return None if is_accepted else "The last lesson was worse on held-out patients, so it is not used."

    def _switch(self) -> None:
        try:
            rebuild(self._session, self._next_model)
        finally:
            self._next_model = None

    def _on_progress(self, done: int, total: int) -> None:
        self._status = replace(self._status, done=done, total=total)
        if self._stop.is_set():
            raise _Interrupted

    def _do(self, chore: Chore, work: Callable[[], str | None]) -> None:
        """`work` may return a problem that needs no retry."""
        if (start := time.monotonic()) < self._not_before.get(chore, 0):
            return
        self._status = replace(self._status, doing=chore, done=0, total=0)
        try:
            with silently(self._on_progress):
                problem = work()
            # Learning takes at most half of the time, so that an import goes on too.
            self._not_before[chore] = 2 * time.monotonic() - start if chore == "learning" else 0
        except Exception as error:  # Nobody is waiting on this thread, so the status must say what happened.
            problem = first_line(error)
            self._not_before[chore] = time.monotonic() + _RETRY_SECONDS[chore]
        problems = {name: cause for name, cause in self._status.problems.items() if name != chore}
        self._status = HousekeepingStatus(None, 0, 0, problems | ({chore: problem} if problem else {}))

    def do_what_is_due(self, now: datetime) -> None:
        preferences = preferences_of(self._store)
        if self._next_model:
            self._do("switch", self._switch)
        elif preferences.learns_by_itself and (state := self._unlearnt()):
            self._do("learning", lambda: self._learn(state))
        if (
            (schedule := preferences.backup)
            and is_due(self._store, schedule, now)
            and not self._stop.is_set()
        ):
            self._do("backup", lambda: back_up_on_schedule(self._store, schedule, now))

    def _keep_house(self) -> None:
        yield_to_searches()
        while not self._stop.wait(_POLL_SECONDS):
            with suppress(EntrepError):  # The database cannot be read now, and every request says so.
                self.do_what_is_due(datetime.now(UTC))
