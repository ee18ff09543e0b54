"""Lay out made-up visits, and count the chosen frames that show their region.

python benchmarks/examinations.py MODEL DATA [--visits 500]

A visit holds one group's frames for each organ, up to four of each region, without their labels. It is
laid out as taken, and again with a blurred copy of each frame. The baseline takes a random frame of each
predicted region.
"""

import argparse
import random
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from PIL import ImageFilter

import entrep
from entrep.imaging.decode import read_frame
from entrep.library.examinations.best_frames import by_region
from entrep.library.service import LibraryService

# The blur's standard deviation, as a share of the frame's shorter side.
BLURS = 0.004, 0.008, 0.016, 0.032
FRAMES_OF_A_REGION = 4


def index(library, records, scratch):
    """Return each record's frame, and then its blurred copies."""
    for number, record in enumerate(records):
        image = read_frame(record.path)
        for level, blur in enumerate((0, *BLURS)):
            copy = image.filter(ImageFilter.GaussianBlur(blur * min(image.size)))
            copy.save(scratch / f"{number}-{level}.png", compress_level=1)
    library.add(sorted(scratch.glob("*.png")))
    frames = {hit.path.stem: hit.frame for hit in entries(library)}
    return [[frames.get(f"{n}-{level}") for level in range(len(BLURS) + 1)] for n in range(len(records))]


def entries(library):
    return LibraryService.of(library).browse(0, len(library)).frames


def made_up_visits(data, count, rng):
    """Yield lists of record numbers. A patient's two sides come from two groups, as no source has both."""
    groups = defaultdict(lambda: defaultdict(list))
    for number, record in enumerate(data.records):
        label = data.labels.classes[data.labels.id_of(record.region)]
        groups[label.name if label.mirror else label.organ][record.group].append(number)
    for _ in range(count):
        visit = []
        for of_site in groups.values():
            numbers = rng.choice([*of_site.values()])
            for region in sorted({data.records[n].region for n in numbers}):
                same = [n for n in numbers if data.records[n].region == region]
                visit += rng.sample(same, min(len(same), FRAMES_OF_A_REGION))
        yield rng.sample(visit, len(visit))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("--visits", type=int, default=500)
    parser.add_argument("--keep", type=Path, help="A folder in which to keep the library for the next run")
    arguments = parser.parse_args()
    data, rng = entrep.read_dataset(arguments.data), random.Random(0)
    with tempfile.TemporaryDirectory() as temporary:
        scratch = arguments.keep or Path(temporary)
        scratch.mkdir(exist_ok=True)
        with entrep.Library.open(scratch / "library", model=arguments.model) as library:
            frames = index(library, data.records, scratch)
            snapshot = library._session.snapshot()
            stored = {frame: snapshot.store.frame(frame) for frame in library.frames()}
            source = {f: (n, level) for n, own in enumerate(frames) for level, f in enumerate(own) if f}
            predicted = {entry.frame: entry.region for entry in entries(library)}
            counts = defaultdict(Counter)
            for visit in made_up_visits(data, arguments.visits, rng):
                sharp = [frames[n][0] for n in visit if frames[n][0]]
                present = {data.records[source[frame][0]].region for frame in sharp}
                copies = [rng.choice(frames[source[frame][0]][1:]) for frame in sharp]
                for name, ids in (
                    ("as taken", sharp),
                    ("with blurred copies", [*filter(None, copies), *sharp]),
                ):
                    grouped = by_region(snapshot, [stored[frame] for frame in ids], [])
                    chosen = {r: grouped[r][0].frame.id for r in grouped if r in data.labels.names}
                    first = {predicted[f]: f for f in rng.sample(ids, len(ids)) if predicted[f]}
                    for method, picks in (("entrep", chosen), ("baseline", first)):
                        tally = counts[name, method]
                        tally.update(present=len(present), chosen=len(picks))
                        for region, frame in picks.items():
                            number, level = source[frame]
                            tally.update(right=data.records[number].region == region, blurred=level > 0)
    for (name, method), tally in counts.items():
        print(
            f"{name}, {method}: {tally['right'] / tally['chosen']:.1%} of {tally['chosen']} chosen frames "
            f"show their region; {tally['right'] / tally['present']:.1%} of the regions get a right frame; "
            f"{tally['blurred']} blurred copies were chosen"
        )


if __name__ == "__main__":
    main()
