"""Train, index, query, score and serve: on phantoms, or on the dataset given as the argument."""

import shlex
import shutil
import socket
import sys
from pathlib import Path

import entrep
from entrep.cli.main import FAILED, SKIPPED_SOME, run
from entrep.cli.serve import PORT
from entrep.core.records import Record
from entrep.evaluation.truth import held_out_part

HOME = Path("demo")
MADE_HERE = ("phantoms", "splits", "model", "library")


def step(*words: object) -> None:
    arguments = [str(word) for word in words]
    print(f"\n$ entrep {shlex.join(arguments)}", flush=True)
    if (status := run(arguments)) not in (0, SKIPPED_SOME):
        sys.exit(status)


def demo(source: Path | None) -> None:
    phantoms, splits, model, library = (HOME / name for name in MADE_HERE)
    if source and source.resolve().is_relative_to(HOME.resolve()):
        raise entrep.EntrepError(f"{source}: lies in {HOME}/, which the demo clears. Copy it elsewhere.")
    for folder in (phantoms, splits, model, library):
        shutil.rmtree(folder, ignore_errors=True)
    if source is None:
        step("phantoms", source := phantoms)
    data = entrep.read_dataset(source)
    if "train" not in data.splits or len(data.splits) < 2 or not labelled(held_out_part(data, None)):
        step("split", source, "--out", splits, "--shares", 70, 30, 0)
        data = entrep.read_dataset(source := splits)
    step("train", source, "--out", model)

    held_out = held_out_part(data, None)
    record = (labelled(held_out) or held_out.records)[0]
    step("index", *sorted({r.path.parent for r in held_out.records}), "--library", library, "--model", model)
    if record.region:
        step("classify", model, record.path)
    step("similar", library, record.path, "-k", 4, "--sheet", HOME / "similar.png")
    for words in record.descriptions or filter(None, [record.region]):
        step("search", library, words, "-k", 5, "--sheet", HOME / "search.png")
    if record.descriptions:
        step("describe", library, record.path, "-k", 3)
    if record.region:
        step("evaluate", model, source)
    step("serve", library, "--port", free_port(), *["--open"] * sys.stdout.isatty())


def free_port() -> int:
    """Return the usual port, or 0 for any if that one is taken."""
    try:
        socket.create_server(("127.0.0.1", PORT)).close()
    except OSError:
        return 0
    return PORT


def labelled(data: entrep.Dataset) -> list[Record]:
    return [record for record in data.records if record.region]


if __name__ == "__main__":
    try:
        demo(Path(sys.argv[1]).expanduser() if sys.argv[1:] else None)
    except entrep.EntrepError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(FAILED)
