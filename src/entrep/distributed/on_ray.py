"""Run the local path's own code on Ray Data. Every machine sees the files and the model at the same paths."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from os import fsdecode, fsencode
from pathlib import Path
from typing import Any

import pyarrow as pa

from entrep.core.errors import EntrepError, first_line
from entrep.core.progress import note, track
from entrep.distributed.shards import Shards, shard_bytes
from entrep.model.engine import Engine

_MAX_FILES_PER_SHARD, _SHARDS_PER_CORE = 256, 4


class _Worker:
    """It runs one frame at a time on one thread, since Ray's count of CPUs limits no threads."""

    def __init__(self, folder: str, fingerprint: str) -> None:
        self._load = cache(partial(Engine, Path(folder), fingerprint))

    def __call__(self, batch: Any) -> Any:
        # Loaded here, because Ray restarts an actor whose constructor fails, and the run would hang.
        engine, lists = self._load(), batch["paths"].to_pylist()
        shards = [shard_bytes(engine, map(Path, fsdecode(paths).split("\0"))) for paths in lists]
        return pa.table({"shard": pa.array(shards, pa.large_binary())})


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    import ray
    import ray.data

    try:
        options = {"include_dashboard": False} if address == "local" else {}
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **options)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise EntrepError(f"{address}: no Ray cluster answers there ({first_line(error)})") from error
    try:
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        settings = ray.data.DataContext.get_current()
        settings.enable_progress_bars = settings.print_on_execution_start = False
        yield ray
    except ray.exceptions.RayError as error:
        cause = str(error).strip().splitlines()[-1]
        raise EntrepError(f"{address}: a worker failed ({cause}). Finished shards are kept.") from error
    finally:
        ray.shutdown()


def fill(address: str, engine: Engine, paths: Sequence[Path], shards: Shards) -> None:
    """Make shards for the files that have none. Ray gives a dead worker's share to another."""
    todo = [path for path in paths if not shards.holds(path)]
    if len(todo) < len(paths):
        note(f"{len(paths) - len(todo):,} files are in shards already.")
    if not todo:
        return
    with _connected(address) as ray:
        if not (cores := int(ray.cluster_resources().get("CPU", 0))):
            raise EntrepError(f"{address}: the cluster has no CPUs. Start a worker.")
        size = min(_MAX_FILES_PER_SHARD, -(-len(todo) // (_SHARDS_PER_CORE * cores)))
        # The list is made here, so no read task has to compete with the actors for a CPU.
        chunks = (todo[start : start + size] for start in range(0, len(todo), size))
        items = [{"paths": b"\0".join(map(fsencode, chunk))} for chunk in chunks]
        dataset = ray.data.from_items(items, override_num_blocks=len(items)).map_batches(
            _Worker,
            fn_constructor_args=(str(engine.folder), engine.manifest.fingerprint),
            batch_size=None,
            batch_format="pyarrow",
            num_cpus=1,
            compute=ray.data.ActorPoolStrategy(min_size=1, max_size=cores, initial_size=cores),
        )
        batches = dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0)
        contents = (content for batch in batches for content in batch["shard"].to_pylist())
        for content in track(contents, len(items), "Shards"):
            shards.add(content)
