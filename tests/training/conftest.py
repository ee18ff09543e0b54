import numpy as np
import pytest
from PIL import Image, ImageDraw


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """Three classes that have nothing to do with ENT, in a folder each."""
    root = tmp_path_factory.mktemp("shapes")
    rng = np.random.default_rng(0)
    for split, count in (("train", 10), ("test", 3)):
        for name, sides in (("circle", 60), ("square", 4), ("triangle", 3)):
            (root / split / name).mkdir(parents=True)
            for number in range(count):
                image = Image.new("RGB", (96, 96), "white")
                place = (*rng.uniform(36, 60, 2), rng.uniform(22, 34))
                ImageDraw.Draw(image).regular_polygon(
                    place, sides, rng.uniform(0, 20), tuple(rng.integers(0, 160, 3).tolist())
                )
                image.save(root / split / name / f"{number}.png")
    return root
