import contextlib
import io
import json
import os
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from PIL import Image

import entrep
from entrep.cli.main import run
from entrep.data.phantoms.dataset import write_phantoms
from entrep.data.phantoms.frames import cases

# ranx would spend a minute compiling itself for inputs that take it microseconds.
os.environ["NUMBA_DISABLE_JIT"] = "1"
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ENTREP_CACHE", str(tmp_path_factory.mktemp("cache")))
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
def model_folder(phantoms, tmp_path_factory):
    """Trained with the default encoders, which the first run downloads."""
    folder = tmp_path_factory.mktemp("trained") / "model"
    entrep.train(phantoms / "train", folder)
    return folder


@pytest.fixture(scope="session")
def model(model_folder):
    return entrep.Model.load(model_folder)


@pytest.fixture(scope="session")
def library_folder(model, phantoms, tmp_path_factory):
    folder = tmp_path_factory.mktemp("indexed") / "library"
    with entrep.Library.open(folder, model=model) as library:
        library.add(phantoms / "test")
    return folder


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
