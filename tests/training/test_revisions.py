"""The hub is a cache folder that these tests lay out, and nothing is downloaded."""

import shutil

import pytest

from entrep import EntrepError
from entrep.training import plan as planning
from entrep.training.export import graphs
from entrep.training.plan import Plan
from entrep.training.pretrained import locate
from entrep.training.recipe import Member, load_recipe

OLD, NEW, ABSENT = "a" * 40, "b" * 40, "c" * 40


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Return the revisions whose download was asked for."""
    repository, asked = tmp_path / "hub/models--maker--encoder", []
    for commit in (OLD, NEW):
        (folder := repository / "snapshots" / commit).mkdir(parents=True)
        for name in ("config.json", "model.safetensors", "tokenizer.json"):
            (folder / name).write_text("{}")
        (folder / "README.md").write_text("---\nlicense: mit\n---")
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(NEW)
    (repository / "refs/v1").write_text(OLD)

    def download(name, revision, allow_patterns):
        asked.append(revision)
        if revision == "nothing":
            raise OSError("Revision Not Found")
        return shutil.copytree(folder, folder.with_name(revision))

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    return asked


def test_the_commit_is_recorded_and_only_a_missing_one_is_downloaded(hub):
    found = [locate("maker/encoder", revision=pin).revision for pin in (None, OLD, "v1", ABSENT)]
    assert (found, hub) == ([NEW, OLD, OLD, ABSENT], [ABSENT])
    with pytest.raises(EntrepError, match="maker/encoder at nothing: the download failed"):
        locate("maker/encoder", revision="nothing")


def test_a_recipes_pins_hold_until_their_encoder_is_replaced(hub, lay, tmp_path, monkeypatch, capsys):
    text = f'text_encoder = "maker/encoder"\ntext_encoder_revision = "{OLD}"\n'
    text += '[[members]]\nencoder = "maker/encoder"\nrevision = "v1"\nlicence = "ours"'
    recipe, local = lay({"r.toml": text}) / "r.toml", locate("maker/encoder").folder
    monkeypatch.setattr(planning, "text_graph", lambda source: source)

    def origins(encoder):
        plan = Plan(recipe, encoder, encoder, None, 0)
        return [(source.revision, source.licence) for source in (plan.members[0][0], plan.text_graph())]

    assert origins(None) == origins("maker/encoder") == [(OLD, "ours"), (OLD, "mit")]
    assert origins(local) == [(None, "mit")] * 2
    assert capsys.readouterr().err.count("are left out with it") == 1


def test_equal_weights_share_a_cached_graph_but_not_its_revision(hub, monkeypatch):
    keys = set()
    info = (
        '{"file": "image.onnx", "width": 2, "preprocess": {"size": 8, "mean": [0, 0, 0], "std": [1, 1, 1]},'
        '"origin": {"name": "maker/encoder", "licence": null, "int8_cosine": 0.99}}'
    )
    monkeypatch.setattr(graphs, "cached_graph", lambda key, _: keys.add(key) or (b"", info))
    for pin, commit in ((None, NEW), (OLD, OLD)):
        member = Member(encoder="maker/encoder", revision=pin)
        origin = graphs.frozen_image_graph(locate(member.encoder, revision=pin), member).info.origin
        assert (origin.revision, origin.licence, origin.int8_cosine) == (commit, "mit", 0.99)
    assert len(keys) == 1


def test_a_revision_is_refused_for_a_folder_and_if_it_is_a_path(lay, tmp_path):
    with pytest.raises(EntrepError, match="only weights on the hub have a revision"):
        locate(tmp_path, revision="v1")
    with pytest.raises(EntrepError, match="a commit's hash, a tag or a branch"):
        load_recipe(lay({"r.toml": '[[members]]\nencoder = "a/b"\nrevision = "../x"'}) / "r.toml")
