"""Near-duplicate detection by the correlation of high-passed thumbnails, which survives resizing."""

from itertools import combinations_with_replacement

import numpy as np
from PIL import Image

_SIDE = 24
_MIN_CORRELATION = 0.995
_TILE = 512


def signature(image: Image.Image) -> np.ndarray:
    """Return a unit vector of the frame's coarse detail, or zeros for a blank frame.

    Only the middle counts and slow shading is removed: every endoscopy frame is a bright disc on
    black, and would otherwise resemble every other.
    """
    from scipy import ndimage

    half = 0.3 * min(image.size)
    x, y = image.width / 2, image.height / 2
    small = image.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, (x - half, y - half, x + half, y + half))
    grey = np.asarray(small, np.float32).mean(axis=2)
    detail = (grey - ndimage.gaussian_filter(grey, 3)).ravel()
    length = np.linalg.norm(detail)
    return detail / length if length > _SIDE / 2 else np.zeros_like(detail)


def near_duplicate_labels(signatures: np.ndarray) -> np.ndarray:
    """Give one label to frames that look the same, directly or through others: connected components.

    They are merged tile by tile, since n copies of a frame make n² pairs.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count = len(signatures)
    labels = np.arange(count)
    tiles = [slice(start, start + _TILE) for start in range(0, count, _TILE)]
    for rows, columns in combinations_with_replacement(tiles, 2):
        alike = signatures[rows] @ signatures[columns].T >= _MIN_CORRELATION
        first, second = np.nonzero(alike & (labels[rows, None] != labels[columns]))
        if len(first):
            links = labels[rows][first], labels[columns][second]
            graph = coo_array((np.ones(len(first), bool), links), shape=(count, count))
            labels = connected_components(graph, directed=False)[1][labels]
    return labels
