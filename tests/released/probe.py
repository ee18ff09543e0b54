"""Ask entrep for its answers and its public surface, through the public interface alone.

`make_fixtures.py` stores what a release says here, and the tests ask today's code the same questions.
"""

import contextlib
import dataclasses
import inspect
import json
import re
import subprocess
import sys
from pathlib import Path

import httpx
import typer

import entrep
from entrep.cli.main import app

API = "/api/v1"
PASSWORD = "a long password"
exit_statuses = []
QUERIES = ("left ear", "dây thanh", "nose")


@contextlib.contextmanager
def served(*command):
    """Run a server command on a free port, and give a client for its API."""
    arguments = [sys.executable, "-m", "entrep", *map(str, command), "--port", "0"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://[\d.:]+", server.stdout.readline())[0]
            with httpx.Client(base_url=url + API, timeout=60, trust_env=False) as client:
                yield client
        finally:
            server.terminate()
    exit_statuses.append(server.returncode)


def sign_in(client, name):
    client.post("/session", json={"name": name, "password": PASSWORD}).raise_for_status()


def _as_json(value):
    def encode(item):
        if dataclasses.is_dataclass(item):
            return vars(item)
        return item.name if isinstance(item, Path) else item.tolist()

    return json.loads(json.dumps(value, default=encode))


def _with_file_names(response):
    """A library's folder moves, so only the last part of each path is compared."""

    def shorten(item):
        return item | {"path": Path(item["path"]).name} if isinstance(item.get("path"), str) else item

    return response.raise_for_status().json(object_hook=shorten)


def model_answers(folder):
    model, frames = entrep.Model.load(folder / "model"), sorted((folder / "frames").iterdir())
    return _as_json(
        {
            "fingerprint": model.fingerprint,
            "labels": model.labels.names,
            "predictions": model.classify(frames),
            "image_vectors": [embedding.vector for embedding in model.embed(frames)],
            "text_vectors": [embedding.vector for embedding in model.embed(frames, space="text")],
            "query_vectors": [model.embed_text(query) for query in QUERIES],
        }
    )


def library_answers(folder):
    with served("serve", folder / "library") as client:
        sign_in(client, "admin")

        def get(path):
            return _with_file_names(client.get(path))

        def post(path, **body):
            return _with_file_names(client.post(path, json=body))

        frames = post("/browse", count=1000)["frames"]
        [video] = {frame["video"] for frame in frames} - {None}
        overview, patients = get("/library"), post("/patients/search", text="TEST0002")["patients"]
        visits = [visit for patient in patients for visit in get(f"/patients/{patient['number']}")["visits"]]
        examinations = [get(f"/examinations/{visit['examination']}") for visit in visits]
        return {
            "overview": {key: overview[key] for key in ("frames", "checked", "model", "lesson", "devices")},
            "frames": frames,
            "facts": [get(f"/frames/{frame['frame']}")["facts"] for frame in frames],
            "changes": get("/changes"),
            "accounts": get("/accounts"),
            "video": get(f"/videos/{video}")["timeline"],
            "similar": [[hit["frame"], hit["score"]] for hit in post("/similar", frame=1, k=3)["hits"]],
            "first_hits": [
                {key: hit[key] for key in ("frame", "relevant", "fits")}
                for query in QUERIES[:2]
                for hit in post("/search", words=query, k=1)["hits"]
            ],
            "patients": patients,
            "examinations": [
                {key: e[key] for key in ("date", "conclusion", "reports")} for e in examinations
            ],
            "signed": [
                client.get(f"/reports/{r['number']}").text for e in examinations for r in e["reports"]
            ],
            "heading": get("/heading"),
            "preferences": get("/settings")["preferences"],
            "check": post("/library/check"),
            "openapi": get("/openapi.json"),
        }


def challenge_answers(folder):
    with served("challenge", "serve", folder / "challenge") as client:
        sign_in(client, "Team A")
        paths = ("/challenge", "/team", "/leaderboards/cls", "/leaderboards/i2i", "/openapi.json")
        return {Path(path).stem: client.get(path).raise_for_status().json() for path in paths}


def _signature(function):
    """Each parameter's name, kind and default, in order."""
    return [
        [name, parameter.kind.name, None if parameter.default is parameter.empty else repr(parameter.default)]
        for name, parameter in inspect.signature(function).parameters.items()
    ]


def public_names():
    """Every public function, class and method, with the signatures of those that can be called."""
    names = {}
    for name in entrep.__all__:
        value = getattr(entrep, name)
        names[name] = _signature(value) if inspect.isfunction(value) else None
        for member in vars(value) if inspect.isclass(value) else ():
            if not member.startswith(("_", "model_")):
                attribute = getattr(value, member)
                names[f"{name}.{member}"] = _signature(attribute) if inspect.isroutine(attribute) else None
    return names


def commands(command=None, path="entrep"):
    """Every command, with its arguments in order and its flags."""
    command = command or typer.main.get_command(app)
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    options = [p for p in command.params if p.param_type_name == "option"]
    listing = {
        path: {
            "arguments": [argument.name for argument in arguments],
            "flags": sorted(flag for option in options for flag in option.opts),
            "required": sorted(parameter.name for parameter in command.params if parameter.required),
        }
    }
    for name, subcommand in getattr(command, "commands", {}).items():
        listing |= commands(subcommand, f"{path} {name}")
    return listing
