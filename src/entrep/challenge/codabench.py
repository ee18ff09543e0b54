"""Write a bundle for Codabench, in its version 2 layout. It scores with entrep's own modules."""

import io
import json
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from datetime import datetime, timedelta
from pathlib import Path

from PIL import Image

from entrep.challenge.challenge import Challenge
from entrep.challenge.pack import PACK
from entrep.challenge.rules import Rules
from entrep.challenge.store import PRIVATE, PUBLIC, SPLITS
from entrep.challenge.truth import TRUTH, read_truth
from entrep.core.atomic import atomic_file
from entrep.core.errors import EntrepError
from entrep.imaging.write import png_bytes
from entrep.scoring.checking import COLUMNS

_SOURCE = Path(__file__).parents[1]
_MODULES = {
    "core": ("archive", "errors", "files", "names", "progress", "records", "textfiles"),
    "scoring": ("checking", "metrics", "names", "submission", "trec"),
}


def _zipped(files: Mapping[str, bytes]) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def _scoring_program() -> bytes:
    files = {"entrep/__init__.py": b""}
    for package, names in _MODULES.items():
        files[f"entrep/{package}/__init__.py"] = b""
        for name in names:
            files[f"entrep/{package}/{name}.py"] = (_SOURCE / package / f"{name}.py").read_bytes()
    files["score.py"] = Path(__file__).with_name("codabench_score.py").read_bytes()
    files["metadata.yaml"] = b"command: python3 /app/program/score.py /app/input /app/output\n"
    return _zipped(files)


def _reference(challenge: Challenge, split: str, tracks: Sequence[str]) -> bytes:
    truth = read_truth(challenge.folder / TRUTH / split, challenge.questions, challenge.labels)
    queries = {name: challenge.questions.queries[name] for name in tracks}
    questions = replace(challenge.questions, queries=queries)
    reference = {"questions": asdict(questions), "truth": {name: truth.answers[name] for name in tracks}}
    limit = challenge.rules().max_upload_mib * 2**20
    return _zipped({"reference.json": json.dumps(reference | {"limit": limit}).encode()})


def _utc(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}"


def _phases(rules: Rules) -> list[dict[str, object]]:
    """A last phase scores each team's leaderboard entry on the private split."""
    phases: list[dict[str, object]] = []
    for phase in rules.phases:
        quotas = {"max_submissions": phase.quota, "max_submissions_per_day": phase.daily_quota}
        phases.append(
            {"name": phase.name, "start": _utc(phase.opens), "end": _utc(phase.closes - timedelta(seconds=1))}
            | {"description": "Scored on the public split.", "tasks": [0], "public_data": PACK}
            | {name: quota for name, quota in quotas.items() if quota is not None}
        )
    start = rules.phases[-1].closes
    phases.append(
        {"name": "Private ranking", "start": _utc(start), "end": _utc(start + timedelta(1)), "tasks": [1]}
        | {"description": "Scored on the private split.", "max_submissions": 1}
        | {"auto_migrate_to_this_phase": True, "hide_output": True}
    )
    return [{"index": index} | phase for index, phase in enumerate(phases)]


def _competition(rules: Rules, tracks: Sequence[str]) -> dict[str, object]:
    titles = {f"{track}_{key}": f"{track} {name}" for track in tracks for key, name in COLUMNS[track].items()}
    columns = [
        {"index": index, "key": key, "title": title, "sorting": "desc"}
        for index, (key, title) in enumerate(titles.items())
    ]
    return {
        "version": 2,
        "title": rules.name,
        "description": rules.description or rules.name,
        "image": "logo.png",
        "terms": "terms.md",
        "docker_image": "python:3.12-slim",
        "pages": [{"title": "Overview", "file": "overview.md"}],
        "tasks": [
            {"index": index, "name": f"{split} split", "description": f"Scores on the {split} split."}
            | {"scoring_program": "scoring_program.zip", "reference_data": f"{split}.zip"}
            for index, split in enumerate((PUBLIC, PRIVATE))
        ],
        "phases": _phases(rules),
        "leaderboards": [{"title": "Results", "key": "results", "columns": columns}],
    }


def write_bundle(challenge: Challenge, out: Path, track: str | None = None) -> None:
    """It holds the private ground truth. Codabench ranks by one column, so `track` limits it to one."""
    rules = challenge.rules()
    if track is not None and track not in rules.tracks:
        raise EntrepError(f'"{track}" is not a track here. Choose from: {", ".join(rules.tracks)}.')
    tracks = [track] if track else [*map(str, rules.tracks)]
    names = ", ".join(f"`{name}.json`" for name in tracks)
    usage = f"Submit a zip with one JSON file for each track that you enter: {names}."
    usage += " The data's README gives their form." + " The frames are synthetic." * challenge.synthetic
    files = {
        # JSON is YAML, and leaves no doubt about what is text.
        "competition.yaml": json.dumps(_competition(rules, tracks), indent=2, ensure_ascii=False).encode(),
        "logo.png": png_bytes(Image.new("RGB", (256, 256), "#0b6b74")),
        "terms.md": f"Version {rules.agreement.version}\n\n{rules.agreement.text}".encode(),
        "overview.md": f"{rules.description}\n\n{usage}\n".encode(),
        "scoring_program.zip": _scoring_program(),
        **{f"{split}.zip": _reference(challenge, split, tracks) for split in SPLITS},
    }
    with atomic_file(out) as partial, zipfile.ZipFile(partial, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
        archive.write(challenge.folder / PACK, PACK)
