"""Keep a frame table in a file, so that the next process need not read and parse every record."""

from dataclasses import replace

from entrep.core.growing_arrays import Column
from entrep.language.matching import StatementMatcher
from entrep.language.record_index import RecordIndex
from entrep.language.statement_table import StatementTable
from entrep.library.query.active_model import ActiveModel
from entrep.library.query.cache_files import read_cache, write_cache
from entrep.library.query.frame_table import FrameTable
from entrep.library.storage.layout import INDEXES
from entrep.library.storage.store import Epoch, LibraryStore
from entrep.model.heads.outputs import FrameVectors

TABLE_FILE = f"{INDEXES}/frames.npz"
# Less than this is read from SQLite in about a tenth of a second.
MIN_UNSAVED = 10_000
_ARRAYS = "ids", "contents", "rows_by_id", "region_probabilities"
_VECTORS = "image", "text", "outputs"


def save_table(store: LibraryStore, table: FrameTable) -> None:
    """Call in the transaction that the table was read in, which a removal waits for."""
    if table.unsaved < MIN_UNSAVED:
        return
    index, table.unsaved = table.records.index, 0
    columns = table.columns | {"record organ": index.organs, "record side": index.sides}
    columns |= {f"statement {name}": column for name, column in index.table.traits.items()}
    header = {
        "state": [table.epoch, table.revision, table.with_embeddings],
        "values": {name: column.values for name, column in columns.items()},
    }
    arrays = {name: getattr(table, name) for name in _ARRAYS}
    arrays |= dict(zip(_VECTORS, table.vectors.arrays(), strict=True))
    arrays |= {name: column.codes for name, column in columns.items()}
    arrays |= {"entries": index.entries, "starts": index.starts}
    write_cache(store, table.model, TABLE_FILE, header, arrays)


def load_table(store: LibraryStore, model: ActiveModel) -> FrameTable | None:
    """The table may be of any epoch or revision."""
    if not (stored := read_cache(store, model, TABLE_FILE)):
        return None
    header, arrays = stored
    epoch, revision, with_embeddings = header["state"]
    table = FrameTable(model, Epoch(*epoch), with_embeddings)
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
