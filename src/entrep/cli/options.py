"""Arguments and options that several commands share."""

from collections.abc import Callable
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from entrep.core.errors import EntrepError

LIBRARY = Path("library")

Data = Annotated[Path, Argument(metavar="DATA", help="A folder, a zip, or a table beside its frames.")]
ModelFolder = Annotated[Path, Argument(metavar="MODEL", help="A folder made by `entrep train`.")]
LibraryFolder = Annotated[Path, Argument(metavar="LIBRARY", help="A folder made by `entrep index`.")]
Files = Annotated[list[Path], Argument(metavar="FILE...", help="Frames, or folders and zips of them.")]

Labels = Annotated[
    str | None, Option("--labels", help="Fix the classes: ent7, a TOML file, or names between commas.")
]
Split = Annotated[str | None, Option("--split", help="Which split of DATA to use, where it has several.")]
TrainingSplits = Annotated[
    list[str] | None, Option("--split", help="A split to train on, in place of train. Repeatable.")
]
Recipe = Annotated[str, Option("--recipe", help="standard, fast, tuned, best, adapters, or a TOML file.")]
Seed = Annotated[int, Option("--seed", min=0, max=2**32 - 1, help="Seed for every random choice.")]
Count = Annotated[int, Option("-k", "--k", min=1, help="How many hits to show.")]
Encoder = Annotated[
    str | None, Option("--encoder", help="DINOv2, SigLIP 2 or timm weights: a hub name or a folder.")
]
MemberEncoder = Annotated[
    str | None,
    Option(
        "--encoder", help="DINOv2, SigLIP 2 or timm weights, by hub name or folder; or your own ONNX file."
    ),
]
TextEncoder = Annotated[
    str | None, Option("--text-encoder", help="A sentence encoder: a hub name or a folder.")
]
Ontology = Annotated[Path | None, Option("--ontology", help="A TOML file of more concepts and wordings.")]
ModelOut = Annotated[Path, Option("--out", help="The model folder to write.")]
Report = Annotated[Path | None, Option("--report", help="Also write a self-contained HTML page.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Csv = Annotated[bool, Option("--csv", help="Print CSV.")]
Latex = Annotated[bool, Option("--latex", help="Print LaTeX tables.")]
Sheet = Annotated[Path | None, Option("--sheet", help="Also draw the frames into this PNG or JPEG file.")]

PatientFolders = Annotated[
    bool, Option("--patient-folders", help="Take the name of each folder inside as its patient's ID.")
]
PatientLevel = Annotated[
    int | None,
    Option("--patient-level", min=0, help="Which folders are patients: 0 is FOLDER itself, 1 those in it."),
]
Columns = Annotated[
    list[str] | None,
    Option("--column", metavar="HEADING=FIELD", help="Read a table's column as this field. Repeatable."),
]

Host = Annotated[str, Option("--host", help="The address to listen on. 0.0.0.0 lets other computers in.")]
Port = Annotated[int, Option("--port", min=0, max=65535, help="0 takes any free port.")]
AllowHost = Annotated[list[str] | None, Option("--allow-host", help="Also answer to this host name.")]
Certificate = Annotated[Path | None, Option("--certificate", help="A PEM certificate, to serve HTTPS.")]
Key = Annotated[Path | None, Option("--key", help="The certificate's key, if it is a file of its own.")]
Shares = Annotated[
    tuple[float, float, float], Option("--shares", help="The sizes of train, public and private.")
]
Ray = Annotated[
    str | None, Option("--ray", help="Encode on the Ray cluster at this address, or a `local` one.")
]
Shards = Annotated[
    Path | None, Option("--shards", help="With --ray, keep its Parquet shards in this folder.")
]


_FILTER_HELP = {
    "region": "Only frames of this class or organ.",
    "type": "Only normal or only abnormal frames.",
    "finding": "Only frames that show this, in any wording.",
    "device": "Only frames from this device.",
    "patient": "Only this patient's frames, by ID.",
    "since": "Only frames from this day on, as 2024-01-31.",
    "until": "Only frames up to and including this day.",
}


def column_mapping(pairs: list[str] | None) -> dict[str, str]:
    mapping = {}
    for pair in pairs or ():
        heading, _, field = map(str.strip, pair.rpartition("="))
        if not (heading and field):
            raise EntrepError(f'--column {pair}: write it as HEADING=FIELD, such as "Ward=Device".')
        mapping[heading] = field
    return mapping


def with_filters(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer an option for each filter, ahead of --json, in place of the command's `**filters`."""
    *parameters, _ = signature(command).parameters.values()
    for name, text in _FILTER_HELP.items():
        annotation = Annotated[str | None, Option(f"--{name}", help=text)]
        option = Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=None, annotation=annotation)
        parameters.insert([parameter.name for parameter in parameters].index("json"), option)
    command.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
    return command
