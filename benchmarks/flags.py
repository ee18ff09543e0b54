"""Count flags on real frames, also darkened and blurred, and on foreign pictures, also cut to a disc.

python benchmarks/flags.py MODEL REAL FOREIGN
"""

import argparse
import tempfile
from collections import Counter

from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

import entrep
from entrep.core.files import find_frames
from entrep.imaging.decode import read_frame


def on_black(image):
    mask, frame = Image.new("L", (440, 440)), Image.new("RGB", (640, 480))
    ImageDraw.Draw(mask).ellipse((0, 0, 439, 439), fill=255)
    frame.paste(ImageOps.fit(image, mask.size), (100, 20), mask)
    return frame


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "real", "foreign"):
        parser.add_argument(name)
    arguments = parser.parse_args()
    model, real, foreign = (
        entrep.Model.load(arguments.model),
        *map(find_frames, (arguments.real, arguments.foreign)),
    )
    for name, paths, change in (
        ("real", real, lambda image: image),
        ("real, at 5% of the light", real[::10], lambda image: ImageEnhance.Brightness(image).enhance(0.05)),
        (
            "real, blurred by 4% of the side",
            real[::10],
            lambda i: i.filter(ImageFilter.GaussianBlur(max(i.size) / 25)),
        ),
        ("foreign", foreign, lambda image: image),
        ("foreign, as a disc on black", foreign, on_black),
    ):
        with tempfile.TemporaryDirectory() as scratch:
            for number, path in enumerate(paths):
                change(read_frame(path)).save(f"{scratch}/{number}.bmp")
            flags = Counter(prediction.flag for prediction in model.classify(scratch) if prediction.flag)
        print(f"{name}: {flags.total()} of {len(paths)} flagged {dict(flags)}", flush=True)


if __name__ == "__main__":
    main()
