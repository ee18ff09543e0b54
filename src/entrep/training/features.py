"""What the int8 graphs make of the training frames and their augmented views. All of it is cached."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from entrep.core.files import digest_of
from entrep.data.scan import ScannedDataset
from entrep.fitting.views import AS_TAKEN, View
from entrep.imaging.camera import SIDE, randomised
from entrep.imaging.decode import read_frame
from entrep.imaging.field_of_view import Box, field_of_view
from entrep.imaging.preprocess import Preprocess
from entrep.imaging.quality import limits_for, measure
from entrep.model.encoders import Graph
from entrep.model.manifest import ImageEncoderInfo
from entrep.training.cache import CACHE_VERSION, cached_vectors
from entrep.training.export.graphs import ImageGraph


@dataclass(frozen=True)
class EncoderStack:
    """Graphs whose features are joined end to end. Patches and tokens come from the first."""

    graphs: Sequence[ImageGraph]

    @property
    def infos(self) -> list[ImageEncoderInfo]:
        return [graph.info for graph in self.graphs]

    def mirrored(self) -> "EncoderStack":
        return EncoderStack([graph.mirrored() for graph in self.graphs])

    def features(
        self, scanned: ScannedDataset, rows: Sequence[int] | None = None, view: View = AS_TAKEN
    ) -> np.ndarray:
        parts = [_encode(graph, scanned, rows, view)[:, : graph.info.width] for graph in self.graphs]
        return np.hstack(parts, dtype=np.float32)

    def tokens(self, scanned: ScannedDataset, view: View) -> np.ndarray | None:
        """Return frames × tokens × values for the patch head, or None if the graph gives none."""
        graph = self.graphs[0]
        if not (shapes := Graph(graph.content).output_shapes[2:]):
            return None
        return _encode(graph, scanned, None, view)[:, graph.info.width :].reshape(-1, *shapes[0])

    def patches(self, scanned: ScannedDataset, rows: Sequence[int]) -> np.ndarray:
        """Return frames × patches × values for the reranker, with no patches if the graph gives none."""
        if not (shapes := Graph(self.graphs[0].content).output_shapes[1:]):
            return np.zeros((len(rows), 0, 0))
        flat = _encode(self.graphs[0], scanned, rows, AS_TAKEN, slice(1, 2))
        return flat.reshape(-1, *shapes[0]).astype(np.float32)


def camera_view(
    scanned: ScannedDataset, row: int, camera: int, preprocess: Preprocess
) -> tuple[Image.Image, Box | None]:
    """Return a frame as that camera shows it, and its field of view if that is known."""
    image = read_frame(scanned.data.records[row].path)
    if not camera:
        return image, None
    seed = int(scanned.digests[row], 16) + camera
    return randomised(image, preprocess.field_of_view(image), seed), (0, 0, SIDE, SIDE)


def _encode(
    graph: ImageGraph,
    scanned: ScannedDataset,
    rows: Sequence[int] | None,
    view: View,
    outputs: slice = slice(0, 3, 2),
) -> np.ndarray:
    """Return some of the graph's outputs end to end, a row a frame: by default its features and tokens.

    They are kept in half precision, whose rounding is far below that of int8.
    """
    graph, rows = (
        graph.mirrored() if view.mirrored else graph,
        range(len(scanned.data)) if rows is None else rows,
    )
    preprocess = graph.info.preprocess

    def start() -> Callable[[int], np.ndarray]:
        run = Graph(graph.content)

        def encode(position: int) -> np.ndarray:
            image, box = camera_view(scanned, rows[position], view.camera, preprocess)
            return np.concatenate([output.ravel() for output in run.outputs(preprocess(image, box))[outputs]])

        return encode

    key = digest_of(
        f"{CACHE_VERSION} {preprocess!r} {digest_of(graph.content)} {view.camera} {outputs}".encode()
    )
    label = "Encoding frames" if view == AS_TAKEN else f"Encoding {view}"
    return cached_vectors(key, [scanned.digests[row] for row in rows], start, label, "<f2")


def quality_limits(scanned: ScannedDataset) -> tuple[float, ...]:
    def measure_row(row: int) -> np.ndarray:
        image = read_frame(scanned.data.records[row].path)
        return measure(image, field_of_view(image))

    key = f"quality {CACHE_VERSION}"
    return limits_for(cached_vectors(key, scanned.digests, lambda: measure_row, "Measuring frames"))
