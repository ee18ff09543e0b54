"""Encode stills in other processes too, for a model so quick that the GIL holds its threads up.

A worker reads pickled paths and writes pickled results. It ends with its input, so none outlives a kill.
Unlike `multiprocessing`, this never runs the user's own script again.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from PIL import Image

from entrep.core.errors import EntrepError, UnreadableFile
from entrep.core.files import is_frame
from entrep.core.parallel import cores
from entrep.core.progress import note
from entrep.library.ingest.encode import encode_file, encode_picture
from entrep.library.storage.contents import EncodedFile
from entrep.model.engine import Engine

_MIN_FILES, _MAX_WORKERS = 500, 7
_PIPE_ERRORS = EOFError, OSError, pickle.UnpicklingError
# A worker's input and output.
_Pipes = tuple[IO[bytes], IO[bytes]]


def _worker_count(engine: Engine, files: int) -> int:
    return min(cores() - 1, _MAX_WORKERS) if engine.manifest.is_lightweight and files >= _MIN_FILES else 0


def _send(value: object, pipe: IO[bytes]) -> None:
    pickle.dump(value, pipe)
    pipe.flush()


def _end(process: "subprocess.Popen[bytes]", waiting: threading.Thread) -> None:
    process.kill()
    waiting.join()
    with suppress(OSError), process:  # Closing flushes what a dead worker never read.
        pass


class WorkerPool:
    """A thread that finds no worker ready does the work itself, with the same result."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._idle: deque[_Pipes] = deque()

    @contextmanager
    def working_on(self, files: int) -> Iterator[None]:
        with ExitStack() as stack:
            stack.callback(self._idle.clear)
            for _ in range(_worker_count(self._engine, files)):
                stack.callback(_end, *self._start())
            yield

    def _start(self) -> tuple["subprocess.Popen[bytes]", threading.Thread]:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, self._engine.folder, self._engine.manifest.fingerprint],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,  # Ctrl+C is for this process alone.
        )

        def wait() -> None:
            assert process.stdin and process.stdout
            with suppress(*_PIPE_ERRORS):
                pickle.load(process.stdout)
                self._idle.append((process.stdin, process.stdout))

        (waiting := threading.Thread(target=wait, daemon=True)).start()
        return process, waiting

    def encode_in_worker(self, path: Path) -> EncodedFile | None:
        """Return None where no worker is free, or for a file that is no picture or cannot be read."""
        if not is_frame(path):
            return None
        try:
            requests, replies = self._idle.pop()
        except IndexError:
            return None
        try:
            _send(path.absolute(), requests)
            content = pickle.load(replies)
        except _PIPE_ERRORS:
            note("A worker process has ended. The import goes on without it.")
            return None
        self._idle.append((requests, replies))
        return content

    def encode_file(self, path: Path, stop: threading.Event) -> EncodedFile:
        """A file that a worker cannot read is read again here, for its error."""
        return self.encode_in_worker(path) or encode_file(self._engine, path, stop)


def _serve(engine: Engine) -> None:
    encode_picture(engine, Image.new("RGB", (64, 64)))
    content = None
    while True:
        _send(content, sys.stdout.buffer)  # The first answer says that all is loaded.
        try:
            content = encode_file(engine, pickle.load(sys.stdin.buffer), threading.Event())
        except UnreadableFile:
            content = None


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError, EntrepError):
        _serve(Engine(Path(sys.argv[1]), sys.argv[2]))
    os._exit(0)  # Flushing into a closed pipe would print an error.
