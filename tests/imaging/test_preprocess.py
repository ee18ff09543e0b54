import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps
from scipy import ndimage

from entrep.data.phantoms.frames import Case, draw
from entrep.imaging.field_of_view import field_of_view, percentiles
from entrep.imaging.grid import eroded
from entrep.imaging.preprocess import Preprocess

PLAIN = Preprocess(size=32, mean=(0.5, 0.5, 0.5), std=(0.5, 0.5, 0.5))


def disc():
    image = Image.new("RGB", (640, 480))
    ImageDraw.Draw(image).ellipse((200, 40, 600, 440), fill=(200, 90, 90))
    return image


def test_the_crop_is_the_disc_without_burned_in_text():
    image = disc()
    ImageDraw.Draw(image).text((10, 10), "NGUYEN VAN A\n2024-01-31", fill="white", font_size=22)
    assert field_of_view(image) == pytest.approx((200, 40, 600, 440), abs=8)


def test_a_dark_airway_does_not_cut_the_field_in_half():
    image = disc()
    ImageDraw.Draw(image).rectangle((330, 0, 380, 480), fill="black")
    assert field_of_view(image) == pytest.approx((200, 40, 600, 440), abs=8)


@pytest.mark.parametrize("colour", ["black", "white", "pink"])
@pytest.mark.parametrize("size", [(1, 1), (300, 2), (64, 48)])
def test_a_frame_without_a_disc_is_kept_whole(colour, size):
    assert field_of_view(Image.new("RGB", size, colour)) == (0, 0, *size)


def test_white_is_normalised_to_one():
    assert np.array_equal(PLAIN(Image.new("RGB", (5, 9), "white")), np.ones((3, 32, 32), np.float32))


def test_preprocessing_favours_no_side():
    frame = draw(Case("nose-left", 3), size=(256, 256))
    assert np.abs(PLAIN(ImageOps.mirror(frame)) - PLAIN(frame)[..., ::-1]).max() < 0.02


def test_the_quick_filters_agree_with_numpy_and_scipy():
    rng = np.random.default_rng(0)
    for _ in range(50):
        pixels = rng.integers(0, rng.integers(1, 256), (128, 128), np.uint8)
        assert np.allclose(percentiles(pixels, 3, 95, 98), np.percentile(pixels, (3, 95, 98)))
        marks = rng.random((128, 128)) > 0.05 * rng.random()
        for radius in (1, 2, 3):
            assert (eroded(marks, radius) == ndimage.minimum_filter(marks, 2 * radius + 1)).all()
