"""What a library's folder holds. docs/architecture.md describes each part."""

from pathlib import Path

from entrep.core.files import LIBRARY_DATABASE

DATABASE = LIBRARY_DATABASE
MODELS, UPLOADS = "models", "uploads"
# Made again when they are lost, and so not backed up.
INDEXES, PREVIEWS, SHARDS, INCOMING, OUTGOING = "indexes", "previews", "shards", "incoming", "outgoing"
# Where each export or backup in progress is being written.
TARGETS = "targets"


def is_library(folder: Path) -> bool:
    return (folder / DATABASE).is_file()
