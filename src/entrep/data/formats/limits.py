"""How large a table may be. Sizes are counted before anything is parsed, so a refusal is quick."""

from pathlib import Path

from entrep.core.errors import EntrepError

MAX_ROWS = 500_000
MAX_CELLS = 10_000_000
MAX_TEXT_BYTES = 128 * 2**20
MAX_LINE_CHARACTERS = 1_000_000


class TableTooLarge(EntrepError):
    def __init__(self, path: Path, excess: str) -> None:
        super().__init__(
            f"{path}: has {excess}, the limit for a table. Split it, or delete what is not needed."
        )


def check_size(path: Path, *, rows: int = 0, cells: int = 0, text_bytes: int = 0) -> None:
    if text_bytes > MAX_TEXT_BYTES:
        raise TableTooLarge(path, f"more than {MAX_TEXT_BYTES // 2**20} MiB of text")
    if rows > MAX_ROWS:
        raise TableTooLarge(path, f"more than {MAX_ROWS:,} rows")
    if cells > MAX_CELLS:
        raise TableTooLarge(path, f"more than {MAX_CELLS:,} cells")
