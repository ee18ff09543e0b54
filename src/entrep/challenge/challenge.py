"""An open challenge: its rules, its queries, and the ground truth that it scores by."""

import json
import threading
from pathlib import Path
from typing import Self

import numpy as np

from entrep.challenge.rules import RULES, Rules, read_rules
from entrep.challenge.store import DATABASE, ChallengeStore
from entrep.challenge.truth import SplitTruth
from entrep.core.errors import EntrepError, StorageError
from entrep.core.files import digest_of, version_of
from entrep.core.labels import LabelSet
from entrep.scoring.checking import Questions

_LAST_GOOD_RULES = "last_good_rules"


class Challenge:
    """Safe to share between threads. The private ground truth is not read until it is published."""

    def __init__(self, folder: Path) -> None:
        if not (folder / DATABASE).is_file():
            raise EntrepError(f"{folder}: no challenge here. Make one with `entrep challenge create`.")
        self.folder, self.store = folder.absolute(), ChallengeStore(folder)
        self.draws: dict[tuple[int, str], np.ndarray] = {}
        self.rules_fault: str | None = None
        self._truths: dict[str, tuple[str, SplitTruth]] = {}
        self._lock, self._version = threading.Lock(), ""
        try:
            if (questions := self.store.setting("questions")) is None:
                raise EntrepError(f"{self.store.path}: is empty or damaged")
            self.questions = Questions(**json.loads(questions))
            self.labels = LabelSet.model_validate_json(self.store.setting("labels"))
            self.synthetic = bool(self.store.setting("synthetic"))
            self._follow_rules()
            if (last_good := self.store.setting(_LAST_GOOD_RULES)) is None:
                raise EntrepError(self.rules_fault)
            self.last_rules = Rules.model_validate_json(last_good)
        except BaseException:
            self.store.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.store.close()

    def _read_rules(self) -> Rules:
        rules = read_rules(self.folder / RULES)
        if missing := sorted(rules.tracks.keys() - self.questions.queries.keys()):
            raise EntrepError(f"{self.folder / RULES}: the pack has no queries for the {missing[0]} track")
        text = rules.model_dump_json()
        if self.store.setting(_LAST_GOOD_RULES) != text:
            summary = rules.model_dump(mode="json", exclude={"description": True, "agreement": {"text"}})
            with self.store.writing():
                self.store.set(_LAST_GOOD_RULES, text)
                if self.store.setting("rules") != (digest := digest_of(text.encode())):
                    self.store.set("rules", digest)
                    self.store.log("entrep", "rules", **summary)
        return rules

    def _follow_rules(self) -> None:
        version = ""
        try:
            if (version := version_of(self.folder / RULES)) != self._version:
                self.last_rules, self.rules_fault = self._read_rules(), None
        except StorageError as error:  # The file is not at fault, so it is read again next time.
            version, self.rules_fault = "", str(error)
        except EntrepError as error:
            self.rules_fault = str(error)
        self._version = version

    def rules(self) -> Rules:
        """A mistake in the file sets `rules_fault`. The last good rules then hold, also after a restart.

        Do not call it inside a transaction: it may write to the log.
        """
        with self._lock:
            self._follow_rules()
        return self.last_rules

    def published(self) -> str | None:
        """Return when the private ranking was published."""
        return self.store.setting("published")

    def truth_digest(self, split: str) -> str:
        return str(self.store.value("SELECT digest FROM truths WHERE split = ?", split))

    def truth(self, split: str) -> tuple[str, SplitTruth]:
        """Return the digest too."""
        cached = self._truths.get(split)
        if cached is None or cached[0] != self.truth_digest(split):
            [(digest, text)] = self.store.rows("SELECT digest, content FROM truths WHERE split = ?", split)
            cached = self._truths[split] = digest, SplitTruth(**json.loads(text))
        return cached
