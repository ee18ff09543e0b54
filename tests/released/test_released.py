"""What a release wrote still opens and answers the same, and what it offered is still offered."""

import csv
import json
import shutil
import sys
from os import fsencode
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from released import probe

import entrep
from entrep.core.files import version_of
from entrep.core.textfiles import read_toml
from entrep.distributed.shards import Shards
from entrep.evaluation.figures import estimates
from entrep.evaluation.folds import read_outcomes
from entrep.language.ontology import Ontology, built_in
from entrep.model.engine import Engine
from entrep.training.recipe import load_recipe

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/answers"))
# int8 rounding differs a little from one CPU to another.
TOLERANCE, MIN_COSINE = 0.06, 0.97


@pytest.fixture(scope="module", params=RELEASES, ids=lambda path: path.name)
def release(request, tmp_path_factory):
    """A copy, since opening may migrate."""
    return shutil.copytree(request.param, tmp_path_factory.mktemp("released") / "copy")


@pytest.fixture(scope="module")
def served_today(release):
    return {"library": probe.library_answers(release), "challenge": probe.challenge_answers(release)}


def stored(release, name):
    return json.loads((release / "answers" / f"{name}.json").read_bytes())


def differences(old, new, where=""):
    """Name each released value that changed. An object may have gained fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            yield from differences(value, new.get(key, "<missing>"), f"{where}/{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{where}/{index}")
    elif new != (pytest.approx(old, abs=TOLERANCE) if isinstance(old, float) else old):
        yield f"{where}: {old!r} became {new!r}"


def least_cosine(old, new):
    """The vectors have unit length."""
    return (np.array(old) * new).sum(axis=1).min()


def test_a_changed_or_missing_value_is_a_difference_and_a_new_field_is_not():
    old = {"a": [1, 0.5], "b": None, "c": "x"}
    new = {"a": [2, 0.51], "c": "x", "d": 1}
    assert [*differences(old, new)] == ["/a/0: 1 became 2", "/b: None became '<missing>'"]


def test_the_model_answers_as_it_did(release):
    answers = stored(release, "model")
    for prediction in answers["predictions"]:
        for answer, figure in (("type", "type_probability"), ("region", "probability")):
            if prediction[figure] < 0.5 + TOLERANCE:  # Rounding may decide a near tie.
                del prediction[answer]
    today = probe.model_answers(release)
    for name in ("image_vectors", "text_vectors", "query_vectors"):
        assert least_cosine(answers.pop(name), today[name]) > MIN_COSINE, name
    assert [*differences(answers, today)] == []


@pytest.mark.parametrize("app", ["library", "challenge"])
def test_the_stored_folder_opens_whole_and_answers_as_it_did(release, served_today, app):
    answers = stored(release, app)
    answers.get("team", {}).pop("left", None)  # The daily quota depends on today's date.
    assert [*differences(answers, served_today[app])] == []


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM: terminating is killing.")
def test_both_servers_stop_cleanly_on_sigterm(release, served_today):
    assert probe.exit_statuses[-2:] == [0, 0]
    assert [*release.glob("*/*.sqlite-wal")] == []


def contract(schema):
    """Drop the prose of an OpenAPI schema, and key its lists so that they may grow."""
    if not isinstance(schema, dict):
        return [*map(contract, schema)] if isinstance(schema, list) else schema
    kept = {
        key: contract(value)
        for key, value in schema.items()
        if not (key in ("description", "summary", "title") and isinstance(value, str))
    }
    for key in ("enum", "required"):
        if isinstance(kept.get(key), list):
            kept[key] = dict.fromkeys(kept[key], True)
    if "parameters" in kept:
        kept["parameters"] = {parameter["name"]: parameter for parameter in kept["parameters"]}
    return kept


@pytest.mark.parametrize("app", ["library", "challenge"])
def test_every_route_and_field_is_still_there_and_no_new_one_is_required(release, served_today, app):
    old, new = contract(stored(release, f"{app}-openapi")), contract(served_today[app]["openapi"])
    assert [*differences(old, new)] == []
    for name, schema in old["components"]["schemas"].items():
        if schema.get("additionalProperties") is False:  # A request's body.
            assert new["components"]["schemas"][name].get("required") == schema.get("required"), name
    for path, methods in old["paths"].items():
        for method, operation in methods.items():
            parameters = new["paths"][path][method].get("parameters", {})
            added = parameters.keys() - operation.get("parameters", {}).keys()
            assert not [name for name in added if parameters[name]["required"]], path


def test_every_command_still_takes_its_arguments_and_flags(release):
    today = probe.commands()
    for name, old in stored(release, "commands").items():
        assert today[name]["arguments"][: len(old["arguments"])] == old["arguments"], name
        assert set(old["flags"]) <= set(today[name]["flags"]), name
        assert set(today[name]["required"]) <= set(old["required"]), name


def test_every_public_name_still_takes_its_arguments(release):
    today = probe.public_names()
    for name, old in stored(release, "public-names").items():
        assert name in today
        new = {parameter: rest for parameter, *rest in today[name] or ()}
        for position, (parameter, kind, default) in enumerate(old or ()):
            new_kind, new_default = new.pop(parameter)
            assert new_kind == kind and (default is None or new_default is not None), name
            assert kind != "POSITIONAL_OR_KEYWORD" or today[name][position][0] == parameter, name
        assert all(default is not None or kind.startswith("VAR") for kind, default in new.values()), name


def test_the_recipe_the_label_set_and_the_ontology_load(release):
    assert [member.encoder for member in load_recipe(release / "recipe.toml").members] == ["tiny-image"]
    assert entrep.LabelSet.load(release / "labels.toml").mirror_of("hand-left") == "hand-right"
    ontology = Ontology([built_in(), ("ontology.toml", read_toml(release / "ontology.toml"))])
    assert ontology.organ("keratosis-obturans") == "ear"


def test_the_shards_give_the_features_that_the_model_does(release):
    # A shard names its files by path and modification time, so it is pointed at the copies.
    for shard in (release / "shards").iterdir():
        table = pq.read_table(shard)
        paths = [release / "frames" / Path(path.decode()).name for path in table["path"].to_pylist()]
        moved = {"path": [*map(fsencode, paths)], "version": [*map(version_of, paths)]}
        pq.write_table(pa.table(table.to_pydict() | moved, table.schema), shard)
    engine = Engine(release / "model")
    shards = Shards(release / "shards", engine)
    vectors = [
        engine.heads.image_vector(shards.encoded(path)[1].frames[0].encoding.features).tolist()
        for path in sorted((release / "frames").iterdir())
    ]
    assert least_cosine(stored(release, "model")["image_vectors"], vectors) > MIN_COSINE


@pytest.mark.parametrize("folder", [path for r in RELEASES for path in r.glob("cross-validation")])
def test_a_cross_validations_outcomes_give_its_figures(folder):
    with (folder / "figures.csv").open(encoding="utf-8-sig") as file:
        pooled = [float(row["value"]) for row in csv.DictReader(file) if row["entry"] == "all folds"]
    today = [figure.value for figure in estimates({"all folds": read_outcomes(folder)}, paired=False)]
    assert pooled and today == pytest.approx(pooled)


@pytest.mark.parametrize("folder", [path for r in RELEASES for path in r.glob("base-model")])
def test_a_base_model_can_be_taught(folder, tmp_path):
    with entrep.Library.open(tmp_path / "library", model=folder) as library:
        library.add(sorted(folder.with_name("frames").iterdir()))
        for frame, region in zip(library.frames(), ("ear-left", "ear-right", "throat"), strict=False):
            library.correct(frame, region=region)
        assert library.learn().frames == 3
