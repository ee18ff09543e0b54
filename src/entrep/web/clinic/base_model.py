"""The base model that the app offers: one that came with it, or else one that this PC can build."""

import subprocess
import sys
import threading
from pathlib import Path

import platformdirs

from entrep.core.errors import EntrepError
from entrep.library.service import existing_folder
from entrep.model.engine import Engine
from entrep.model.manifest import MANIFEST
from entrep.training.pretrained import can_train

BASE_MODEL = "base-model"


def data_folder() -> Path:
    """Return where `entrep app` keeps its library and base model. On Windows it does not roam."""
    return platformdirs.user_data_path("entrep", appauthor=False)


def model_folder(chosen: str) -> Path:
    """A folder that holds one model, such as the drive that it was saved to, stands for that model."""
    if ((folder := existing_folder(chosen)) / MANIFEST).is_file():
        return folder
    if len(inside := [*folder.glob(f"*/{MANIFEST}")]) > 1:
        raise EntrepError(f"{folder}: holds several models. Choose one of them.")
    if not inside:
        raise EntrepError(f"{folder}: is not a model's folder, and holds none.")
    return inside[0].parent


class BaseModelSource:
    def __init__(self, folder: Path) -> None:
        self._folder, self._building = folder, threading.Lock()

    @property
    def state(self) -> str:
        return "ready" if (self._folder / MANIFEST).is_file() else "buildable" if can_train() else "missing"

    def _build(self) -> None:
        """In a process of its own, since torch would stay in the server's memory."""
        command = [sys.executable, "-m", "entrep", "base-model", "--out", str(self._folder)]
        if (
            result := subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
        ).returncode:
            cause = result.stderr.strip().rpartition("\n")[2].removeprefix("error: ")
            raise EntrepError(f"The base model could not be built: {cause}")

    def load(self, chosen: str | None) -> Engine:
        """Load the model that a page named, or with None the base model. Every file is checked."""
        with self._building:
            if chosen is None and self.state == "missing":
                raise EntrepError("This installation has no base model. Choose a model's folder instead.")
            if chosen is None and self.state == "buildable":
                self._build()
        engine = Engine(self._folder if chosen is None else model_folder(chosen))
        for name in engine.manifest.files:
            engine.content(name)
        return engine
