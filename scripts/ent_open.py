"""Download the public frames of ent-open, and build the set in ENTRep's layout. See docs/open-data.md."""

import argparse
import csv
import logging
import os
import shutil
import sys
from pathlib import Path
from urllib.parse import quote

import pooch
from PIL import Image

from entrep.cli.main import FAILED
from entrep.core.atomic import atomic_folder, check_replaceable
from entrep.core.errors import EntrepError, first_line
from entrep.core.parallel import map_in_order
from entrep.core.progress import note, track
from entrep.core.textfiles import json_bytes
from entrep.training.cache import cache_folder

SOURCES = Path(__file__).with_name("ent_open_sources.csv")
BASE_URL = "https://raw.githubusercontent.com"
COMMITS = {
    "zcomert/otitis-media": "ffc74e6bdfcc31717b40ced67b5981b6a82d5309",
    "Hamed-kalak/UNet": "70dcb69d94490f0a62a9ef1931bf08c481efc8e3",
}
LICENCES = """\
ent-open is made of other people's frames. Credit them, and keep to their licences.

Eardrums: Viscaino, Maass, Delano, Torrente, Stott and Auat Cheein, "Ear imagery database",
  figshare, 2020, labelled by their specialists. From the copy in zcomert/otitis-media.
  Reported as CC0; credit it as CC BY.
Larynges: Gómez, Kist and others, BAGLS, Scientific Data 7, 186 (2020), its test set.
  From the copy in Hamed-kalak/UNet, saved again as JPEG.
  CC BY-NC-SA 4.0: not for commercial use. Ship no weights that were trained on it.
"""
# By the finding, or else the class: the type, and the description in Vietnamese and in English.
LABELS = {
    "Normal": ("normal", "màng nhĩ bình thường", "normal eardrum"),
    "Earwax plug": ("abnormal", "nút ráy tai", "earwax plug"),
    "Myringosclerosis": ("abnormal", "vôi hóa màng nhĩ", "myringosclerosis"),
    "Chronic otitis media": ("abnormal", "viêm tai giữa mạn tính", "chronic otitis media"),
    "vc-open": ("", "dây thanh mở", "vocal cords open"),
    "vc-closed": ("", "dây thanh khép", "vocal cords closed"),
}
JPEG_QUALITY = 92
RETRIES = 2

Row = dict[str, str]


def read_sources() -> list[Row]:
    with SOURCES.open(encoding="utf-8", newline="") as file:
        return [*csv.DictReader(file)]


def download(rows: list[Row], base_url: str) -> dict[str, Path]:
    """Return each file by its SHA-256. One that is already here and intact is not fetched again."""
    urls = {
        row["sha256"]: "/".join(
            [base_url.rstrip("/"), row["repository"], COMMITS[row["repository"]], quote(row["path"])]
        )
        for row in rows
    }
    folder, registry = cache_folder() / "ent-open", {digest: f"sha256:{digest}" for digest in urls}
    files = pooch.Pooch(folder, base_url, registry, urls, retry_if_failed=RETRIES)
    pooch.get_logger().setLevel(logging.WARNING)

    def fetch(digest: str) -> Path:
        try:
            folder.mkdir(parents=True, exist_ok=True)  # pooch's own way is not safe between threads.
            return Path(files.fetch(digest))
        except (OSError, ValueError) as error:
            changed = "does not match the known hash" in str(error)
            cause = "its SHA-256 is not the table's" if changed else first_line(error)[:200]
            raise EntrepError(f"{urls[digest]}: {cause}. Run this again to go on from here.") from error

    note(f"Fetching {len(urls):,} files from {base_url} into {folder}.")
    return dict(zip(urls, track(map_in_order(fetch, urls), len(urls), "Downloading"), strict=True))


def tables(rows: list[Row], split: str) -> dict[str, object]:
    """Return one split's JSON files by name. Only `test` has text queries."""
    rows = sorted((row for row in rows if row["split"] == split), key=lambda row: row["name"])
    records = [
        {"Path": row["name"], "Classification": row["class"]}
        | dict(zip(("Type", "Description", "DescriptionEN"), labels_of(row), strict=True))
        | {"Group": row["group"], "Device": row["device"]}
        for row in rows
    ]
    files = {"data.json": records, "i2i.json": {r["name"]: r["partner"] for r in rows if r["partner"]}}
    if split == "test":
        relevant = {key[2]: [row["name"] for row in rows if labels_of(row) == key] for key in LABELS.values()}
        files["t2i.json"] = {query: names for query, names in relevant.items() if names}
    return files


def labels_of(row: Row) -> tuple[str, str, str]:
    return LABELS[row["finding"] or row["class"]]


def build(out: Path, rows: list[Row], base_url: str) -> None:
    """The folder appears only when it is complete."""
    check_replaceable(out)
    sources = download(rows, base_url)
    with atomic_folder(out) as partial:
        (partial / "LICENCES.txt").write_text(LICENCES, encoding="utf-8")
        for split in {row["split"] for row in rows}:
            (partial / split / "imgs").mkdir(parents=True)
            for name, table in tables(rows, split).items():
                (partial / split / name).write_bytes(json_bytes(table))
        for row in rows:
            source, target = sources[row["sha256"]], partial / row["split"] / "imgs" / row["name"]
            if row["class"] == "ear":
                shutil.copyfile(source, target)
            else:
                with Image.open(source) as image:
                    image.convert("RGB").save(target, "JPEG", quality=JPEG_QUALITY)


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, nargs="?", default=Path("ent-open"), help="a new folder")
    parser.add_argument(
        "--base-url",
        default=os.environ.get("ENT_OPEN_URL") or BASE_URL,
        help="a host that serves REPOSITORY/COMMIT/PATH (default: ENT_OPEN_URL, or GitHub)",
    )
    parser.add_argument("--licences", action="store_true", help="show the licences, and download nothing")
    options = parser.parse_args(arguments)
    print(LICENCES, flush=True)
    if options.licences:
        return 0
    try:
        build(options.out, rows := read_sources(), options.base_url)
    except EntrepError as error:
        note(f"error: {error}")
        return FAILED
    print(f"Built {options.out} with {len(rows):,} frames.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
