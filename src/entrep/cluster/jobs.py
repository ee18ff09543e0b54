"""Index or embed through a cluster's shards."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from entrep.core.errors import EntrepError, UnreadableFile
from entrep.core.parallel import map_files
from entrep.core.records import Results
from entrep.library.ingest import Added, Import
from entrep.library.listing import Listing
from entrep.library.originals import SHARDS
from entrep.library.state import State
from entrep.runtime.engine import Engine, Reading


def check_ray_is_there() -> None:
    if not (find_spec("ray") and find_spec("pyarrow")):
        raise EntrepError('--ray needs more packages. Install them with: pip install ".[ray]"')


def index(state: State, listing: Listing, address: str, folder: Path | None, restore: bool) -> Added:
    """Merge in the local path's order, so that the library is the same. A given folder's shards stay."""
    from entrep.cluster.on_ray import fill
    from entrep.cluster.shards import Shards

    engine, run = state.trained(), Import(state, listing, restore=restore)
    shards = Shards(folder or state.store.folder / SHARDS, engine)
    fill(address, engine, run.unread(), shards)
    added = run.run(examined=shards.examined)
    if folder is None:
        shards.clear()
    return added


def read(
    engine: Engine, paths: Sequence[Path], address: str, folder: Path, keep: bool
) -> Results[tuple[Path, Reading]]:
    from entrep.cluster.on_ray import fill
    from entrep.cluster.shards import Shards

    shards, readings = Shards(folder, engine), Results[tuple[Path, Reading]]()
    fill(address, engine, [path.resolve() for path in paths], shards)

    def reading(path: Path) -> Reading:
        _, new = shards.examined(path.resolve())
        if new.duration is not None:
            raise UnreadableFile(path, "is a video, not one frame. Add it to a library.")
        return new.frames[0].reading

    readings.extend(map_files(reading, paths, "Merging", readings.skipped))
    if not keep:
        shards.clear()
    return readings
