import json
import shutil

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser
from PIL import Image

import entrep
from entrep import EntrepError
from entrep.model.encoders import Graph
from entrep.training.export import user_onnx
from entrep.training.pretrained import locate_member
from entrep.training.recipe import Member, load_recipe

RNG = np.random.default_rng(0)
WEIGHT = RNG.normal(0, 0.1, (6, 3, 8, 8)).astype(np.float32)
FRAMES = [Image.fromarray(pixels) for pixels in RNG.integers(0, 255, (2, 16, 16, 3), np.uint8)]

# Each body may read `maps`, which is batch × 6 × side/8 × side/8.
VECTOR = "pooled = GlobalAveragePool(maps) y = Flatten(pooled)"
TOKENS = "to = Constant<value=int64[3] {%d, 6, -1}>() f = Reshape(maps, to) y = Transpose<perm=[0,2,1]>(f)"
PIXELS = "float[N,3,H,W] x"


def export(path, body, inputs=PIXELS, outputs="float[] y", opset=17, **options):
    front = "x = Transpose<perm=[0,3,1,2]>(nhwc)" if "nhwc" in inputs else ""
    dtype = np.float16 if "float16" in inputs else np.float32
    model = parser.parse_model(
        f'<ir_version: 8, opset_import: ["": {opset}], doc_string: "/home/someone/export.py">'
        f"encoder ({inputs}) => ({outputs}) {{ {front} maps = Conv<strides=[8,8]>(x, w) {body} }}"
    )
    model.graph.initializer.append(numpy_helper.from_array(WEIGHT.astype(dtype), "w"))
    onnx.save(model, path, **options)
    return path


def wrapped(path, **settings):
    member = Member(encoder=str(path), **settings)
    return user_onnx.wrap_onnx(locate_member(member, path), member, FRAMES)


def expected(kind, pixels):
    side = pixels.shape[1] // 8
    maps = np.einsum("cyixj,ocij->oyx", pixels.reshape(3, side, 8, side, 8), WEIGHT).reshape(6, -1)
    parts = {
        "vector": [maps.mean(1)],
        "tokens": [maps[:, 0], maps.mean(1)],
        "map": [maps.mean(1), maps.max(1)],
    }
    return np.concatenate(parts[kind])


@pytest.mark.parametrize(
    ("kind", "size", "graph"),
    [
        ("vector", 224, {"body": VECTOR}),
        ("vector", 32, {"body": VECTOR, "inputs": "float[1,3,32,32] x", "opset": 9}),
        ("vector", 224, {"body": "y = GlobalAveragePool(maps)", "inputs": "float[] x", "opset": 21}),
        ("vector", 224, {"body": "pooled = GlobalAveragePool(maps) y = Squeeze(pooled)"}),
        ("tokens", 224, {"body": TOKENS % 0}),
        ("tokens", 32, {"body": TOKENS % 4, "inputs": "float[4,3,32,32] x"}),
        ("map", 224, {"body": "y = Identity(maps)"}),
        ("map", 32, {"body": "y = Transpose<perm=[0,2,3,1]>(maps)", "inputs": "float[N,32,32,3] nhwc"}),
        ("tokens", 224, {"body": TOKENS % 0, "inputs": "float16[N,3,H,W] x", "outputs": "float16[] y"}),
    ],
)
def test_each_form_of_export_gives_one_vector_a_frame(tmp_path, kind, size, graph):
    content, info = wrapped(export(tmp_path / "e.onnx", **graph))
    pixels = info.preprocess(FRAMES[0])
    features, tolerance = Graph(content)(pixels), 0.01 if "float16" in str(graph) else 1e-4
    assert (info.preprocess.size, info.width, features.dtype) == (size, len(features), np.float32)
    assert features == pytest.approx(expected(kind, pixels), abs=tolerance)
    assert b"someone" not in content


def test_of_several_outputs_the_first_features_of_the_frame_alone_are_taken(tmp_path, capsys):
    body = f"{VECTOR} logits = Relu(y) text = Cast<to=1>(ids) both = Add(y, text) best = ArgMax<axis=1>(y)"
    outputs = "int64[] best, float[] logits, float[] text, float[] both, float[] y, float[] maps"
    path = export(tmp_path / "clip.onnx", body, f"int64[N,1] ids, {PIXELS}", outputs)
    for settings, kind in (({}, "vector"), ({"output": "maps"}, "map")):
        content, info = wrapped(path, **settings)
        pixels = info.preprocess(FRAMES[0])
        assert Graph(content)(pixels) == pytest.approx(expected(kind, pixels), abs=1e-4)
    assert "not used: best, logits, text, both, maps." in capsys.readouterr().err
    for output, cause in (("both", "needs ids, x"), ("best", "not a tensor of floating"), ("map", '"maps"?')):
        with pytest.raises(EntrepError, match=cause):
            wrapped(path, output=output)


def test_a_branch_keeps_the_values_that_it_reads_from_outside(tmp_path):
    branches = "then_branch = a () => (float[] p) {p = Flatten(pooled)},"
    branches += "else_branch = b () => (float[] q) {q = Flatten(maps)}"
    body = f"pooled = GlobalAveragePool(maps) yes = Constant<value=bool {{1}}>() y = If<{branches}>(yes)"
    assert wrapped(export(tmp_path / "e.onnx", body))[1].width == 6


@pytest.mark.parametrize(
    ("graph", "settings", "cause"),
    [
        ({"inputs": "int64[N,T] x"}, {}, 'its input "x" is any × any of int64'),
        ({"inputs": "float[N,1,32,32] x"}, {}, "is any × 1 × 32 × 32 of float"),
        ({"inputs": "float[N,3,32,48] x"}, {}, "takes 32 × 48 pixels, and frames are square"),
        ({"inputs": "float[N,3,32,32] x"}, {"size": 64}, "takes only 32 × 32 pixels"),
        ({"body": "shape = Constant<value=int64[2] {1, 96}>() y = Reshape(maps, shape)"}, {}, "Set `size`"),
        ({"body": "y = NoSuchOperator(maps)"}, {}, "onnxruntime cannot load it"),
        ({"body": "y = Transpose<perm=[2,0,1,3]>(maps)"}, {}, "gives 28 × 1 × 6 × 28 for a batch of 1"),
        ({"body": "y = Flatten(x)"}, {}, "features number 150,528"),
        ({"body": "y = Sub(maps, maps)"}, {}, "same features for different frames"),
        ({"body": "y = Log(maps)"}, {}, "not numbers"),
        ({"body": "noise = RandomNormalLike<seed=1.0>(maps) y = Add(maps, noise)"}, {}, "evaluation mode"),
        ({}, {"drop_layers": 1}, "Remove `drop_layers`"),
        ({}, {"tune": {}}, "cannot be fine-tuned"),
    ],
)
def test_a_graph_that_cannot_serve_is_refused_in_one_line(tmp_path, capfd, graph, settings, cause):
    path = export(tmp_path / "e.onnx", **{"body": VECTOR} | graph)
    with pytest.raises(EntrepError, match=cause) as error:
        wrapped(path, **settings)
    assert str(error.value).startswith(f"{path}: ") and capfd.readouterr().err == ""


def test_a_file_that_is_damaged_incomplete_or_too_large_is_refused(tmp_path, monkeypatch):
    path = tmp_path / "e.onnx"
    with pytest.raises(EntrepError, match="no such file"):
        wrapped(path)
    for content, cause in (
        (b"", "holds no ONNX graph"),
        (b"version https://git-lfs", "cannot be read as ONNX"),
    ):
        path.write_bytes(content)
        with pytest.raises(EntrepError, match=cause):
            wrapped(path)
    export(path, VECTOR, save_as_external_data=True, location="e.data")
    (tmp_path / "e.data").write_bytes(b"cut")
    with pytest.raises(EntrepError, match="external data cannot be read"):
        wrapped(path)
    (tmp_path / "e.data").unlink()
    with pytest.raises(EntrepError, match=r"external data cannot be read.*e\.data"):
        wrapped(path)
    monkeypatch.setattr(user_onnx, "_MAX_WEIGHT_BYTES", WEIGHT.nbytes - 1)
    with pytest.raises(EntrepError, match="Export it in float16"):
        wrapped(path)


def test_commands_that_train_the_network_refuse_the_file(cli, frames, tmp_path):
    path = export(tmp_path / "e.onnx", VECTOR)
    for command in (["adapt", *frames[:8]], ["zero-shot"]):
        done = cli(*command, "--encoder", path, "--out", tmp_path / "out")
        assert done.status == 1 and "can only be a frozen image encoder" in done.err


def test_a_model_keeps_the_recipes_settings_and_needs_the_file_no_more(lay, cli, tmp_path):
    (tmp_path / "weights").mkdir()
    path = export(tmp_path / "weights/own.onnx", TOKENS % 0, save_as_external_data=True, location="own.data")
    settings = 'size = 32\nmean = [0.5, 0.5, 0.5]\nstd = [0.25, 0.5, 1]\nlicence = "cc-by-nc-4.0"'
    (tmp_path / "r.toml").write_text(f"[[members]]\nencoder = '{path}'\n{settings}")
    data = lay(dict.fromkeys(f"{number}.png" for number in range(4)))
    assert cli("train", data, "--recipe", tmp_path / "r.toml", "--out", tmp_path / "m").status == 0
    shutil.rmtree(path.parent)
    assert len(entrep.Model.load(tmp_path / "m").embed(data)) == 4
    manifest = (tmp_path / "m/manifest.json").read_text()
    [info] = json.loads(manifest)["image_encoders"]
    assert [info["preprocess"][name] for name in ("size", "mean", "std")] == [32, [0.5] * 3, [0.25, 0.5, 1]]
    assert "| own.onnx | not recorded | cc-by-nc-4.0 |" in (tmp_path / "m/README.md").read_text("utf-8")
    assert "weights" not in json.dumps(json.loads(manifest)["recipe"])


def test_the_default_recipe_takes_the_file_and_leaves_out_the_patch_head(model_folder, lay, tmp_path, capsys):
    types = "".join(f"\n{number}.png,{'ab' * (number % 2)}normal" for number in range(4))
    data = lay({f"{number}.png": None for number in range(4)} | {"t.csv": "Path,Type" + types})
    model = entrep.train(data, tmp_path / "m", encoder=export(tmp_path / "own.onnx", TOKENS % 0))
    assert "No patch head" in capsys.readouterr().err and len(model.classify(data)) == 4
    encoders = json.loads((tmp_path / "m/manifest.json").read_bytes())["image_encoders"]
    assert [info["origin"]["name"] for info in encoders] == ["own.onnx", "timm/resnet18.a1_in1k"]


def test_settings_of_an_onnx_file_are_refused_for_other_encoders(lay):
    with pytest.raises(EntrepError, match="output is only for an encoder that is an ONNX file"):
        load_recipe(lay({"r.toml": '[[members]]\nencoder = "a/b"\noutput = "y"'}) / "r.toml")
