"""Run a command under Windows' pythonw.exe, which has no standard streams."""

import ctypes
import io
import sys
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout

from entrep.core.errors import first_line

_ERROR_ICON = 0x10


class _LastMessage(io.TextIOBase):
    """Nothing goes to a log file, since messages name patients' files."""

    text = ""

    def write(self, text: str) -> int:
        self.text = text.strip() or self.text
        return len(text)


def _show_error(message: str) -> None:
    if sys.platform == "win32":
        ctypes.windll.user32.MessageBoxW(None, message, "entrep", _ERROR_ICON)


def run_windowless(run: Callable[[], int], skipped_some: int) -> int:
    """Return the exit status. A failure is shown in a message box, since nobody would see it otherwise."""
    output = _LastMessage()
    try:
        with redirect_stdout(output), redirect_stderr(output):
            status = run()
    except Exception as error:
        _show_error(f"{type(error).__name__}: {first_line(error)}")
        raise
    if status not in (0, skipped_some):
        _show_error(output.text)
    return status
