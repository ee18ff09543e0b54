"""Adapt a pretrained encoder to unlabelled frames by self-supervised learning (SimCLR)."""

import json
from collections.abc import Sequence
from pathlib import Path

from entrep.core.atomic import check_replaceable
from entrep.core.errors import EntrepError
from entrep.core.files import PathLike, digest_of, find_frames, read_bytes
from entrep.core.parallel import map_files
from entrep.imaging.decode import decode
from entrep.imaging.in_memory import FramesLike, frame_paths
from entrep.training.cache import CACHE_VERSION, checkpoint_path
from entrep.training.pretrained import check_training_is_possible, locate
from entrep.training.recipe import load_recipe

_MIN_FRAMES = 8


def _distinct(paths: Sequence[Path]) -> dict[str, Path]:
    """Copies would be each other's false negatives."""

    def read(path: Path) -> str:
        content = read_bytes(path)
        decode(content, path)
        return digest_of(content)

    return dict(sorted((digest, path) for path, digest in map_files(read, paths, "Reading frames", [])))


def adapt(
    files: FramesLike, out: PathLike, *, encoder: PathLike | None = None, epochs: int = 10, seed: int = 0
) -> Path:
    """Write a folder of adapted weights, which `train` takes as an encoder."""
    check_training_is_possible(seed)
    if epochs < 1:
        raise EntrepError(f"epochs is {epochs}; it must be at least 1.")
    out = Path(out)
    check_replaceable(out)
    frames = _distinct(find_frames(frame_paths(files)))
    if len(frames) < _MIN_FRAMES:
        raise EntrepError(f"Adapting needs at least {_MIN_FRAMES} different frames, and found {len(frames)}.")
    source = locate(encoder or load_recipe("fast").members[0].encoder)
    checkpoint = checkpoint_path(json.dumps(["adapt", CACHE_VERSION, source.digest, [*frames], epochs, seed]))
    from entrep.training.nn.simclr import pretrain_simclr

    pretrain_simclr(source, [*frames.values()], epochs, seed, checkpoint, out)
    checkpoint.unlink()
    return out
