"""What does a base model make from frames that have no labels? It needs no torch.

Usage: base_model.py BASE_MODEL DATA SCRATCH

A library gets the pictures of ent-open/train, with no labels and no patients, and learns once.
"""

import sys
from collections.abc import Mapping
from pathlib import Path

import numpy as np

import entrep
from entrep.core.files import is_frame
from entrep.core.parallel import map_in_order
from entrep.model.heads.linear import l2_normalize


def recall_at_1(vectors: np.ndarray, paths: list[Path], pairs: Mapping[Path, tuple[Path, ...]]) -> float:
    """The gallery is the frames that the pairs name."""
    named = {*pairs}.union(*pairs.values())
    vectors, paths = vectors[[path in named for path in paths]], [path for path in paths if path in named]
    cosines = vectors @ vectors.T
    np.fill_diagonal(cosines, -np.inf)
    nearest = dict(zip(paths, (paths[row] for row in cosines.argmax(axis=1)), strict=True))
    return np.mean([nearest[query] in partners for query, partners in pairs.items()])


def main(model_folder: Path, data: Path, scratch: Path) -> None:
    model = entrep.Model.load(model_folder)
    with entrep.Library.open(scratch, model=model) as library:
        library.add([record.path for record in entrep.read_dataset(data / "ent-open/train").records])
        library.accept(library.learn().id)
        base, fitted = model._engine, library._session.engine()

    def features_of(paths: list[Path]) -> np.ndarray:
        return np.array([*map_in_order(lambda p: base.encode_bytes(p.read_bytes(), p).features, paths)])

    test = entrep.read_dataset(data / "ent-open/test")
    features = features_of(paths := [record.path for record in test.records])
    for name, vectors in {
        "the encoders' features": l2_normalize(features),
        "the base model's own image vector": base.heads.image_vector(features),
        "the library's": fitted.heads.image_vector(features),
    }.items():
        print(f"Image pairs, Recall@1, by {name}: {recall_at_1(vectors, paths, test.image_pairs):.1%}")
    others = {name: [*filter(is_frame, (data / name).rglob("*"))] for name in ("other-organs", "foreign")}
    for name, rows in ({"ent-open/test": features} | {n: features_of(p) for n, p in others.items()}).items():
        print(f"Flagged as unfamiliar in {name}: {np.mean([*map(fitted.heads.is_unfamiliar, rows)]):.1%}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:4]))
