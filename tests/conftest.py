import contextlib
import io
import json
import os
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import visits
from filelock import FileLock
from hypothesis import HealthCheck, settings
from PIL import Image
from tiny_model import TINY_MODEL

import entrep
from entrep.cli.main import run
from entrep.core.database import copy_database
from entrep.data.phantoms.dataset import write_phantoms
from entrep.data.phantoms.frames import cases
from entrep.model.engine import Engine
from entrep.model.heads.bundle import Heads
from entrep.model.manifest import HEADS, write_model

# ranx would spend a minute compiling itself for inputs that take it microseconds.
os.environ["NUMBA_DISABLE_JIT"] = "1"
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker trains the shared model, while the other starts on what needs none.

    Then each takes the next file that is free, the slow ones first, so that both end together.
    """

    def turn(item):
        folder = item.path.parent.name
        if "model_folder" not in item.fixturenames and folder != "training":
            return 1
        return {"model": 0, "training": 2, "federation": 2, "distributed": 2, "web": 3}.get(folder, 4)

    for item in items:
        # The first turn is one group, or the other worker would take a part and wait for the model too.
        name = f"{turn(item)}-{item.path.parent.name}-{item.path.stem}" if turn(item) else "0"
        item.add_marker(pytest.mark.xdist_group(name))
    items.sort(key=turn)


@pytest.fixture(scope="session")
def shared(tmp_path_factory, worker_id):
    """A folder that all workers see."""
    return tmp_path_factory.getbasetemp() if worker_id == "master" else tmp_path_factory.getbasetemp().parent


@pytest.fixture(scope="session", autouse=True)
def own_cache(shared):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ENTREP_CACHE", str(shared / "cache"))
        yield


@pytest.fixture(scope="session")
def phantoms(tmp_path_factory):
    """Synthetic `train` and `test` folders that share no case."""
    root = tmp_path_factory.mktemp("phantoms")
    write_phantoms(root / "train", cases(9, seed=1), (160, 120))
    write_phantoms(root / "test", cases(2, seed=2), (160, 120))
    return root


@pytest.fixture(scope="session")
def frames(phantoms):
    return sorted((phantoms / "test" / "imgs").iterdir())


@pytest.fixture(scope="session")
def model_folder(phantoms, shared):
    """Trained with the default encoders, which the first run downloads."""
    with FileLock(shared / "model.lock"):
        if not (shared / "model").exists():
            entrep.train(phantoms / "train", shared / "model")
    return shared / "model"


@pytest.fixture(scope="session")
def model(model_folder):
    return entrep.Model.load(model_folder)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Local folders with very small encoders of each kind. Their weights are random on purpose."""
    import timm
    import torch
    import transformers

    torch.manual_seed(0)
    root = tmp_path_factory.mktemp("tiny")
    size = {
        "hidden_size": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "image_size": 32,
        "patch_size": 8,
    }
    transformers.Dinov2Model(transformers.Dinov2Config(**size)).save_pretrained(root / "dinov2")
    vision = transformers.SiglipVisionConfig(**size, intermediate_size=64)
    transformers.SiglipVisionModel(vision).save_pretrained(root / "siglip")
    for name in ("test_resnet", "test_vit"):
        timm.models._hub.save_for_hf(timm.create_model(name), root / name, safe_serialization=True)
    return root


@pytest.fixture(scope="session")
def library_folder(model, phantoms, tmp_path_factory):
    folder = tmp_path_factory.mktemp("indexed") / "library"
    with entrep.Library.open(folder, model=model) as library:
        library.add(phantoms / "test")
    return folder


@pytest.fixture(scope="session")
def examples(phantoms):
    """A test frame of each region."""
    return {record.region: record.path for record in entrep.read_dataset(phantoms / "test").records}


@pytest.fixture
def copy_library(model, tmp_path):
    """Open a copy of a library. Its model's files are linked, since copying them takes long."""
    with contextlib.ExitStack() as stack:

        def copy(source):
            shutil.copytree(source / "models", tmp_path / "library/models", copy_function=os.link)
            copy_database(source / "library.sqlite", tmp_path / "library/library.sqlite")
            return stack.enter_context(entrep.Library.open(tmp_path / "library", model=model))

        yield copy


@pytest.fixture(scope="session")
def empty_folder(model, tmp_path_factory):
    entrep.Library.open(folder := tmp_path_factory.mktemp("empty") / "library", model=model).close()
    return folder


@pytest.fixture
def library(copy_library, empty_folder):
    return copy_library(empty_folder)


@pytest.fixture
def filled(copy_library, library_folder):
    """A library of the test frames with their records, free to be changed."""
    return copy_library(library_folder)


@pytest.fixture
def lay(tmp_path):
    """Lay out files: None is a frame unlike any other, and a list or a dict is JSON."""
    rng = np.random.default_rng(0)

    def write(files):
        root = tmp_path / "data"
        for name, content in files.items():
            path = root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                Image.fromarray(rng.integers(0, 255, (24, 32, 3), np.uint8)).save(path)
            elif isinstance(content, bytes):
                path.write_bytes(content)
            else:
                path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        return root

    return write


@pytest.fixture
def cli():
    def call(*arguments):
        out, err = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            status = run([str(argument) for argument in arguments])
        return SimpleNamespace(status=status, out=out.getvalue(), err=err.getvalue())

    return call


@pytest.fixture(scope="session")
def created(phantoms, tmp_path_factory):
    """A challenge on synthetic frames, and its organiser's password."""
    folder, out = tmp_path_factory.mktemp("created") / "cup", io.StringIO()
    with contextlib.redirect_stdout(out):
        assert (
            run(
                [
                    "challenge",
                    "create",
                    str(phantoms / "train"),
                    "--out",
                    str(folder),
                    "--seed",
                    "0",
                    "--json",
                ]
            )
            == 0
        )
    return folder, json.loads(out.getvalue())["password"]


@pytest.fixture
def cup(created, tmp_path):
    """A copy of that challenge's folder."""
    return shutil.copytree(created[0], tmp_path / "cup")


@pytest.fixture
def small(tmp_path):
    """An empty library that opens in milliseconds. Its model's answers mean nothing."""
    with entrep.Library.open(tmp_path / "small", model=TINY_MODEL) as library:
        yield library


@pytest.fixture
def visited(small, lay):
    """Fill the small library with `visits.TABLE`, and give the frames' numbers by name."""
    return visits.fill(small, lay)


@pytest.fixture(scope="session")
def tiny_base(tmp_path_factory):
    """A base model on the tiny model's encoders, made without torch."""
    engine, folder = Engine(TINY_MODEL), tmp_path_factory.mktemp("base") / "model"
    heads = Heads(engine.heads.width, engine.heads.quality_limits, image=engine.heads.image, base=True)
    files = {name: engine.content(name) for name in engine.manifest.files} | {HEADS: heads.to_bytes()}
    write_model(folder, files, **engine.manifest.model_dump(exclude={"files"}) | {"frames": 0})
    return folder
