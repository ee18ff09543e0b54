"""Keep a frame table in a file, so that the next process need not read and parse every record.

It is only a cache. One that is lost, damaged or made with another parser is made again from SQLite.
"""

import json
import zipfile
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np

from entrep.core.atomic import atomic_file
from entrep.core.errors import EntrepError
from entrep.core.growing_arrays import Column, with_room
from entrep.language.matching import StatementMatcher
from entrep.language.record_index import RecordIndex
from entrep.language.statement_table import StatementTable
from entrep.library.query.active_model import ActiveModel
from entrep.library.query.frame_table import FrameTable
from entrep.library.storage.layout import INDEXES
from entrep.library.storage.store import LibraryStore
from entrep.library.storage.work import working
from entrep.model.heads.outputs import FrameVectors

TABLE_FILE = f"{INDEXES}/frames.npz"
# Less than this is read from SQLite in about a tenth of a second.
MIN_UNSAVED = 10_000
_ARRAYS = "ids", "contents", "rows_by_id", "region_probabilities"
_VECTORS = "image", "text", "outputs"
_DAMAGE = OSError, EOFError, KeyError, ValueError, NotImplementedError, RuntimeError, zipfile.BadZipFile


def _made_by(store: LibraryStore, model: ActiveModel) -> str:
    """Stand for this library, its model, and all that decides how a record is parsed."""
    ontology = model.text_pipeline.parser.ontology
    return store.pseudonym(f"{version('entrep')} {model.engine.manifest.fingerprint} {ontology.fingerprint}")


def save_table(store: LibraryStore, table: FrameTable) -> None:
    """Call in the transaction that the table was read in, which a removal waits for."""
    if table.unsaved < MIN_UNSAVED:
        return
    index, table.unsaved = table.records.index, 0
    columns = table.columns | {"record organ": index.organs, "record side": index.sides}
    columns |= {f"statement {name}": column for name, column in index.table.traits.items()}
    header = {
        "made_by": _made_by(store, table.model),
        "state": [table.epoch, table.revision, table.with_embeddings],
        "values": {name: column.values for name, column in columns.items()},
    }
    arrays: dict[str, Any] = {name: getattr(table, name) for name in _ARRAYS}
    arrays |= dict(zip(_VECTORS, table.vectors.arrays(), strict=True))
    arrays |= {name: column.codes for name, column in columns.items()}
    arrays |= {"entries": index.entries, "starts": index.starts}
    with (
        suppress(EntrepError),  # A full disk must not stop searching.
        working(store),
        atomic_file(store.folder / TABLE_FILE) as partial,
        partial.open("wb") as file,
    ):
        np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def _table_of(header: dict[str, Any], arrays: dict[str, np.ndarray], model: ActiveModel) -> FrameTable:
    epoch, revision, with_embeddings = header["state"]
    table = FrameTable(model, epoch, with_embeddings)
    vars(table).update({name: arrays[name] for name in _ARRAYS}, revision=revision)
    image, text, outputs = (arrays[name] for name in _VECTORS)
    table.vectors = FrameVectors(image, text, replace(table.vectors.outputs, values=outputs))
    columns = {name: Column(values, arrays[name]) for name, values in header["values"].items()}
    table.columns = {name: columns[name] for name in table.columns}
    empty, organs, sides = table.records.index.table, columns["record organ"], columns["record side"]
    traits = {name: columns[f"statement {name}"] for name in empty.traits}
    for column in traits.values():  # JSON has no tuples.
        column.values[:] = [tuple(value) if isinstance(value, list) else value for value in column.values]
    statements = StatementTable(empty.ontology, traits)
    table.records = StatementMatcher(
        RecordIndex(statements, arrays["entries"], arrays["starts"], organs, sides)
    )
    return table


def load_table(store: LibraryStore, model: ActiveModel) -> FrameTable | None:
    """The table may be of any epoch or revision. The zip's checksums show damage."""
    try:
        with (store.folder / TABLE_FILE).open("rb") as file, np.load(file) as stored:
            if (header := json.loads(stored["header"].tobytes()))["made_by"] != _made_by(store, model):
                return None
            # With room to grow, the next import does not hold the table twice.
            arrays = {name: with_room(stored[name]) for name in stored if name != "header"}
        return _table_of(header, arrays, model)
    except _DAMAGE:
        return None
