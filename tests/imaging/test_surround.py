import io

import numpy as np
import pytest
from PIL import Image, ImageDraw

from entrep.data.phantoms.frames import Case, draw
from entrep.imaging.field_of_view import field_mask, field_of_view, lit_area, mask_to_field_of_view
from entrep.imaging.preprocess import Preprocess

SIZE = 640, 480
PHANTOM = draw(Case("throat", 1), size=SIZE)
TISSUE = PHANTOM.crop((220, 140, 420, 340)).resize(SIZE)
DISC, CUT_DISC = (200, 60, 580, 440), (130, -20, 650, 500)
TOP, BOTTOM, LEFT, RIGHT = (0, 0, 640, 60), (0, 420, 640, 480), (0, 0, 170, 480), (500, 0, 640, 480)
CORNER = 0, 0, 170, 150

# The field's shape and box, the surround, the panels, and the box that stays visible.
LAYOUTS = {
    "white": ("disc", DISC, "white", {}, DISC),
    "grey": ("disc", DISC, "grey", {}, DISC),
    "octagon on green": ("octagon", DISC, "darkgreen", {}, DISC),
    "cut disc on white": ("disc", CUT_DISC, "white", {}, (130, 0, 640, 480)),
    "touching bar": ("disc", DISC, "black", {TOP: "navy"}, DISC),
    "dim panel": ("disc", DISC, "black", {LEFT: "#181818"}, DISC),
    "corner panel": ("disc", DISC, "black", {CORNER: "silver"}, DISC),
    "bar and panel": ("disc", DISC, "black", {LEFT: "grey", TOP: "navy"}, DISC),
    "two covering bars": ("disc", CUT_DISC, "black", {TOP: "teal", BOTTOM: "teal"}, (130, 60, 640, 420)),
    "covering panel on white": ("disc", DISC, "white", {RIGHT: "navy"}, (200, 60, 500, 440)),
    "black bar on grey": ("disc", DISC, "grey", {TOP: "black"}, DISC),
    "rectangle and panel": ("rectangle", (0, 0, *SIZE), "black", {RIGHT: "white"}, (0, 0, 500, 480)),
    "rectangle on grey": ("rectangle", DISC, "grey", {}, DISC),
}


def screen(name, tissue=TISSUE):
    """Return a JPEG frame, and the pixels of its text."""
    shape, box, surround, panels, _ = LAYOUTS[name]
    field = Image.new("L", SIZE)
    if shape == "octagon":
        ImageDraw.Draw(field).regular_polygon((390, 250, 205), 8, fill=255)
    else:
        getattr(ImageDraw.Draw(field), {"disc": "ellipse"}.get(shape, shape))(box, fill=255)
    frame = Image.composite(tissue, Image.new("RGB", SIZE, surround), field)
    text = Image.new("L", SIZE)
    for panel, colour in panels.items():
        frame.paste(colour, panel)
    for left, top, *_ in panels or [CORNER]:
        lines = "NGUYEN VAN A 1970\nID 1234567890 M\n2024-01-31 10:15"
        ImageDraw.Draw(text).text((left + 5, top + 5), lines, 255, font_size=14, spacing=2)
    frame.paste("yellow", mask=text)
    noisy = np.asarray(frame) + np.random.default_rng(0).normal(0, 1.5, (480, 640, 1))
    Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(content := io.BytesIO(), "JPEG", quality=70)
    return Image.open(content), np.asarray(text) > 0


@pytest.mark.parametrize("name", LAYOUTS)
def test_the_field_is_found_and_its_mask_holds_no_text(name):
    frame, text = screen(name)
    mask = field_mask(frame)
    assert field_of_view(frame) == pytest.approx(LAYOUTS[name][-1], abs=12)
    assert mask.getbbox() == pytest.approx(LAYOUTS[name][-1], abs=16)
    assert not np.asarray(mask)[text].any()


def test_a_dark_surround_is_cropped_alike_by_both_finders():
    assert field_of_view(PHANTOM) == lit_area(PHANTOM) != (0, 0, *SIZE)


def test_overexposed_grey_tissue_is_not_a_bar():
    glare = np.linspace(-600, 300, 480).clip(0)[:, None]
    frame = Image.fromarray((np.asarray(TISSUE.convert("L")) + 40.0 + glare).clip(0, 255)).convert("RGB")
    assert field_of_view(frame) == (0, 0, *SIZE)
    assert field_mask(frame) is None and mask_to_field_of_view(frame) is frame


def test_a_model_keeps_the_crop_that_it_was_trained_with():
    frame, _ = screen("white")
    settings = {"size": 32, "mean": (0, 0, 0), "std": (1, 1, 1)}
    assert Preprocess(**settings).field_of_view(frame) == (0, 0, *SIZE)
    assert Preprocess(**settings, any_surround=True).field_of_view(frame) == pytest.approx(DISC, abs=12)
