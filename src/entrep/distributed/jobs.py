"""Index or embed through a cluster's shards."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from entrep.core.errors import EntrepError, UnreadableFile
from entrep.core.parallel import map_files
from entrep.core.records import Results
from entrep.library.service import SHARDS, Added, Importer, LibraryService
from entrep.model.engine import Engine, FrameFeatures


def require_ray() -> None:
    if not (find_spec("ray") and find_spec("pyarrow")):
        raise EntrepError('--ray needs more packages. Install them with: pip install ".[ray]"')


def index(library: LibraryService, importer: Importer, address: str, folder: Path | None) -> Added:
    """Merge in the local path's order, so that the library is the same. A given folder's shards stay."""
    from entrep.distributed.on_ray import fill
    from entrep.distributed.shards import Shards

    shards = Shards(folder or library.folder / SHARDS, library.trained_model())
    fill(address, library.trained_model(), importer.unread(), shards)
    added = importer.run(encoded=shards.encoded)
    if folder is None:
        shards.clear()
    return added


def read(
    engine: Engine, paths: Sequence[Path], address: str, folder: Path, keep: bool
) -> Results[tuple[Path, FrameFeatures]]:
    from entrep.distributed.on_ray import fill
    from entrep.distributed.shards import Shards

    shards, encodings = Shards(folder, engine), Results[tuple[Path, FrameFeatures]]()
    fill(address, engine, [path.resolve() for path in paths], shards)

    def encoding(path: Path) -> FrameFeatures:
        _, encoded = shards.encoded(path.resolve())
        if encoded.duration is not None:
            raise UnreadableFile(path, "is a video, not one frame. Add it to a library.")
        return encoded.frames[0].encoding

    encodings.extend(map_files(encoding, paths, "Merging", encodings.skipped))
    if not keep:
        shards.clear()
    return encodings
