"""Synthetic frames as a recorder saves them, with a patient's name in pure green."""

import numpy as np
from PIL import Image, ImageDraw

from entrep.data.phantoms.frames import Case, draw

SIZE = 320, 240
PANELS = {"title-bar": ((0, 0, 320, 24), "navy"), "side-panel": ((0, 0, 96, 240), "grey")}


def screen(layout, seed=1):
    """The layout "full" has no field stop, and the name lies on the tissue."""
    frame = draw(Case("throat", seed), size=SIZE).crop((110, 70, 210, 170)).resize(SIZE)
    if layout != "full":
        disc = Image.new("L", SIZE)
        ImageDraw.Draw(disc).ellipse((110, 32, 310, 232), fill=255)
        frame = Image.composite(frame, Image.new("RGB", SIZE), disc)
        frame.paste(PANELS[layout][1], PANELS[layout][0])
    ImageDraw.Draw(frame).text((4, 4), "NGUYEN VAN A", (0, 255, 0), font_size=12)
    return frame


def shows_name(picture):
    pixels = np.asarray(Image.open(picture), int)
    return bool((pixels[..., 1] - pixels[..., 0] > 120).any())
