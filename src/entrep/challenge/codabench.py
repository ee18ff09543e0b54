"""Write bundles for Codabench, in its version 2 layout. They score with entrep's own modules.

Codabench shows a submission's scores to its owner in every phase. So each split is a competition of its
own: teams enter the public one, and only the organiser submits to the private one.
"""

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
from entrep.challenge.store import PUBLIC
from entrep.challenge.truth import TRUTH, read_truth
from entrep.core.atomic import atomic_file
from entrep.core.errors import EntrepError
from entrep.imaging.write import png_bytes
from entrep.scoring.checking import COLUMNS

_SOURCE = Path(__file__).parents[1]
_MODULES = {
    "core": ("archive", "class_ids", "errors", "files", "names", "progress", "records", "textfiles"),
    "scoring": ("checking", "metrics", "names", "submission", "trec"),
}
# Codabench fills in a quota of its own for one that is left out.
_NO_LIMIT = 0
_DECLARATIONS = {"pretrained": "Pretrained weights, or none", "outside_data": "Outside data, or none"}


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


def _public_phases(rules: Rules) -> list[dict[str, object]]:
    """A phase with a quota of 0 takes no submissions. Codabench would read that as no limit."""
    return [
        {
            "name": phase.name,
            "description": "Scored on the public split.",
            "start": _utc(phase.opens),
            "end": _utc(phase.closes - timedelta(seconds=1)),
            "max_submissions": phase.quota or _NO_LIMIT,
            "max_submissions_per_day": phase.daily_quota or _NO_LIMIT,
            "public_data": PACK,
        }
        for phase in rules.phases
        if 0 not in (phase.quota, phase.daily_quota)
    ]


def _private_phase(rules: Rules) -> dict[str, object]:
    return {
        "name": "Private ranking",
        "description": "The organiser submits each team's final entry.",
        "start": _utc(rules.phases[-1].closes),
        "max_submissions": _NO_LIMIT,
        "max_submissions_per_day": _NO_LIMIT,
    }


def _columns(tracks: Sequence[str]) -> list[dict[str, object]]:
    """Codabench ranks by the first column and breaks ties by each next one, so the tie-breaker is second."""
    columns: list[dict[str, object]] = []
    for track in tracks:
        first, *others, tie_breaker = COLUMNS[track]
        for metric in (first, tie_breaker, *others):
            title = f"{track} {COLUMNS[track][metric]}"
            columns.append({"index": len(columns), "key": f"{track}_{metric}", "title": title})
    return [column | {"sorting": "desc"} for column in columns]


def _fact_sheet(titles: Mapping[str, str]) -> dict[str, object]:
    """Text fields of the submission form, which the board shows. Codabench wants these flags as text."""
    field = {"type": "text", "selection": "", "is_required": "true", "is_on_leaderboard": "true"}
    return {key: {"key": key, "title": title} | field for key, title in titles.items()}


def _competition(rules: Rules, split: str, tracks: Sequence[str]) -> dict[str, object]:
    is_public = split == PUBLIC
    if not (phases := _public_phases(rules) if is_public else [_private_phase(rules)]):
        raise EntrepError("Every phase has a quota of 0, which Codabench would read as no limit.")
    # The private entries all have one owner, the organiser, so that board must keep every submission.
    rule = "Force_Best" if is_public else "Force_Latest_Multiple"
    task = {"index": 0, "name": f"{split} split", "description": f"Scores on the {split} split."}
    board = {"title": "Results", "key": "results", "submission_rule": rule, "columns": _columns(tracks)}
    return {
        "version": 2,
        "title": rules.name if is_public else f"{rules.name}: private ranking",
        "description": rules.description or rules.name,
        "image": "logo.png",
        "terms": "terms.md",
        "docker_image": "python:3.12-slim",
        "registration_auto_approve": is_public and rules.registration == "open",
        "fact_sheet": _fact_sheet(_DECLARATIONS if is_public else {"team": "Team"}),
        "pages": [{"title": "Overview", "file": "overview.md"}],
        "tasks": [task | {"scoring_program": "scoring_program.zip", "reference_data": f"{split}.zip"}],
        "phases": [{"index": index, "tasks": [0]} | phase for index, phase in enumerate(phases)],
        "leaderboards": [board],
    }


def _overview(challenge: Challenge, split: str, tracks: Sequence[str]) -> str:
    names = ", ".join(f"`{name}.json`" for name in tracks)
    usage = f"Submit one zip that holds {names}. The data's README gives the form of a file."
    ranking = "Each team's final entry, scored on the private split. Only the organiser submits here."
    synthetic = " The frames are synthetic." * challenge.synthetic
    return f"{challenge.rules().description}\n\n{usage if split == PUBLIC else ranking}{synthetic}\n"


def write_bundle(challenge: Challenge, out: Path, split: str, track: str | None = None) -> None:
    """It holds that split's ground truth only. Codabench ranks by one column, so `track` limits it to one."""
    rules = challenge.rules()
    if track is not None and track not in rules.tracks:
        raise EntrepError(f'"{track}" is not a track here. Choose from: {", ".join(rules.tracks)}.')
    tracks = [track] if track else [*map(str, rules.tracks)]
    competition = _competition(rules, split, tracks)
    files = {
        # JSON is YAML, and leaves no doubt about what is text.
        "competition.yaml": json.dumps(competition, indent=2, ensure_ascii=False).encode(),
        "logo.png": png_bytes(Image.new("RGB", (256, 256), "#0b6b74")),
        "terms.md": f"Version {rules.agreement.version}\n\n{rules.agreement.text}".encode(),
        "overview.md": _overview(challenge, split, tracks).encode(),
        "scoring_program.zip": _scoring_program(),
        f"{split}.zip": _reference(challenge, split, tracks),
    }
    with atomic_file(out) as partial, zipfile.ZipFile(partial, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
        if split == PUBLIC:
            archive.write(challenge.folder / PACK, PACK)
