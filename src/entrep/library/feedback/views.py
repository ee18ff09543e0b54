"""Encode frames as a mirror and as other cameras would show them, for a lesson.

Thumbnails are the source: they hold the field of view at about the encoders' size, and are never missing.
"""

from collections.abc import Sequence
from itertools import islice, product

import numpy as np
from PIL import ImageOps

from entrep.core.parallel import map_in_order
from entrep.core.progress import track
from entrep.fitting.views import LESSON_VIEWS, View
from entrep.imaging.camera import randomised
from entrep.imaging.decode import decode
from entrep.library.storage.contents import stored_thumbnail
from entrep.library.storage.store import LibraryStore
from entrep.library.storage.views import ViewKey, save_views, stored_views
from entrep.model.engine import Engine

_VIEWS_PER_TRANSACTION = 128


def view_features(
    store: LibraryStore, engine: Engine, frames: Sequence[int], views: Sequence[View]
) -> np.ndarray:
    """Return frames × views × features.

    They are kept in half precision, whose rounding is far below int8's.
    """

    def encode(key: ViewKey) -> tuple[ViewKey, np.ndarray]:
        frame, view = key[0], LESSON_VIEWS[key[1]]
        image = decode(stored_thumbnail(store, frame), f"The thumbnail of frame {frame}")
        image = ImageOps.mirror(image) if view.mirrored else image
        if view.camera:
            image = randomised(image, (0, 0, *image.size), len(LESSON_VIEWS) * frame + view.camera)
        return key, engine.run_encoders(image, (0, 0, *image.size))[0].astype("<f2")

    model, keys = engine.manifest.fingerprint, [*product(frames, map(LESSON_VIEWS.index, views))]
    known = stored_views(store, model, frames)
    missing = [key for key in keys if key not in known]
    encoded = track(map_in_order(encode, missing), len(missing), "Encoding mirror images and other cameras")
    while batch := dict(islice(encoded, _VIEWS_PER_TRANSACTION)):
        save_views(store, model, batch)
        known |= batch
    shape = len(frames), len(views), engine.feature_width
    return np.array([known[key] for key in keys], np.float32).reshape(shape)
