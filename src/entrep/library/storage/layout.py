"""What a library's folder holds. docs/architecture.md describes each part."""

from pathlib import Path

DATABASE = "library.sqlite"
MODELS, UPLOADS = "models", "uploads"
# Made again when they are lost, and so not backed up.
INDEXES, PREVIEWS, SHARDS, INCOMING, OUTGOING = "indexes", "previews", "shards", "incoming", "outgoing"


def is_library(folder: Path) -> bool:
    return (folder / DATABASE).is_file()
