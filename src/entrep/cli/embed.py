from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import entrep
from entrep.cli import options
from entrep.cli.output import Output
from entrep.core.atomic import atomic_file
from entrep.core.errors import EntrepError
from entrep.core.progress import note
from entrep.core.records import Results

if TYPE_CHECKING:
    from entrep.inference import Embedding


def _on_ray(
    model: Path, files: list[Path], space: str, address: str, shards: Path, keep: bool
) -> "Results[Embedding]":
    from entrep.core.files import find_frames
    from entrep.distributed import jobs
    from entrep.inference import Embedding, engine_of, space_of

    jobs.require_ray()
    engine = engine_of(model)
    vector_of = space_of(engine, space)
    encoded = jobs.read(engine, find_frames(files), address, shards, keep)
    return Results((Embedding(path, vector_of(frame.features)) for path, frame in encoded), encoded.skipped)


def run(
    model: options.ModelFolder,
    files: options.Files,
    out: Annotated[Path | None, Option("--out", help="Save `paths` and `vectors` in this .npz file.")] = None,
    space: Annotated[str, Option("--space", help="image: compare with frames. text: with words.")] = "image",
    ray: options.Ray = None,
    shards: options.Shards = None,
    json: options.Json = False,
    csv: options.Csv = False,
) -> None:
    """Turn frames into unit vectors."""
    import numpy as np

    output = Output(json, csv)
    if out and out.suffix != ".npz":
        raise EntrepError(f"{out}: the name must end in .npz")
    if bool(ray) != bool(shards) and not (ray and out):
        raise EntrepError("--shards needs --ray, and --ray needs --shards or --out.")
    if ray:
        embeddings = _on_ray(model, files, space, ray, shards or Path(f"{out}.shards"), keep=bool(shards))
    else:
        embeddings = entrep.Model.load(model).embed(files, space=space)
    if out:
        with atomic_file(out) as partial, partial.open("wb") as file:
            np.savez(file, paths=[str(e.path) for e in embeddings], vectors=[e.vector for e in embeddings])
        note(f"Saved {len(embeddings)} vectors in {out}.")
    if json or csv or not out:
        limit = None if json or csv else 6
        vectors = [(embedding.path, embedding.vector[:limit].tolist()) for embedding in embeddings]
        rows = [{"path": path} | {f"v{n}": v for n, v in enumerate(vector)} for path, vector in vectors]
        body = {"embeddings": embeddings, "skipped": embeddings.skipped}
        output.show(body, [*rows[0]] if rows else ["path"], rows)
        if limit and rows:
            note(f"Showing {limit} of {len(embeddings[0].vector)} values; --out, --json or --csv give all.")
