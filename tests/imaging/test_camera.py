import numpy as np
from PIL import Image

from entrep.imaging.camera import SIDE, randomised


def test_a_seed_gives_one_view_and_no_view_swaps_the_sides():
    pixels = np.full((120, 120, 3), 128, np.uint8)
    pixels[50:70, 35:55], pixels[50:70, 65:85] = 255, 0
    frame, mirror = Image.fromarray(pixels), Image.fromarray(pixels[:, ::-1])
    assert (
        randomised(frame, (0, 0, 120, 120), 1).tobytes() == randomised(frame, (0, 0, 120, 120), 1).tobytes()
    )
    views = set()
    for seed in range(12):
        view, other = (
            np.asarray(randomised(f, (0, 0, 120, 120), seed).convert("L"), int) for f in (frame, mirror)
        )
        columns, brighter = np.arange(SIDE), (view - other).sum(axis=0)
        assert np.average(columns, weights=brighter.clip(0)) < np.average(
            columns, weights=(-brighter).clip(0)
        )
        views.add(view.tobytes())
    assert len(views) == 12
