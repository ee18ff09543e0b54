"""Windows cannot delete or replace a file that is open, and a virus scanner opens each new one."""

import time
from collections.abc import Callable

# ERROR_ACCESS_DENIED, which a rename gives, and ERROR_SHARING_VIOLATION.
_IN_USE = 5, 32
_PAUSES = 0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.8


def retry_while_in_use(action: Callable[..., object], *arguments: object) -> None:
    """Outlast a reader that has the file for a moment. Any other error is raised at once."""
    for pause in _PAUSES:
        try:
            action(*arguments)
        except OSError as error:
            if getattr(error, "winerror", None) not in _IN_USE:
                raise
            time.sleep(pause)
        else:
            return
    action(*arguments)
