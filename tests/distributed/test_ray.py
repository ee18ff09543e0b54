"""A real Ray cluster on loopback, with two workers."""

import contextlib
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
from media import exam, write_video
from PIL import Image
from tiny_model import TINY_MODEL

import entrep
from entrep import Library
from entrep.distributed.on_ray import _Worker

QUERY = """SELECT frames.id, digest, time, spans, record, features, image, text, evidence, flag, jpeg
    FROM frames JOIN contents ON contents.id = content JOIN features ON features.frame = frames.id
    JOIN vectors USING (frame) JOIN thumbnails USING (frame) ORDER BY frames.id"""


@pytest.fixture
def cluster(monkeypatch):
    # The second keeps every address on loopback, on Linux too.
    for name in ("RAY_USAGE_STATS_ENABLED", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"):
        monkeypatch.setenv(name, "0")
    from ray.cluster_utils import Cluster

    small = {"object_store_memory": 80 * 2**20, "node_ip_address": "127.0.0.1"}
    checks = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 1000}
    own = Cluster(
        True, head_node_args=small | {"num_cpus": 0, "include_dashboard": False, "_system_config": checks}
    )
    with contextlib.ExitStack() as stack:
        stack.callback(own.shutdown)
        own.workers = [own.add_node(num_cpus=1, **small) for _ in range(2)]
        yield own


def test_a_cluster_that_loses_a_worker_gives_the_local_library(
    cluster, cli, model, model_folder, library, phantoms, examples, tmp_path
):
    data, shards = shutil.copytree(phantoms / "train", tmp_path / "data"), tmp_path / "shards"
    write_video(data / "exam.mp4", exam(Image.open(examples["ear-left"]), Image.open(examples["throat"])))
    (data / "broken.png").write_text("text")
    on_ray = ["--model", model_folder, "--ray", cluster.address, "--shards", shards]
    command = [sys.executable, "-m", "entrep", "index", data, "--library", tmp_path / "ray", *on_ray]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while len(done := list(shards.glob("*.parquet"))) < 2 and process.poll() is None:
            time.sleep(0.02)
        cluster.remove_node(cluster.workers[0], allow_graceful=False)
        errors = process.communicate(timeout=240)[1]
    assert process.returncode == 3 and "broken.png: not a PNG" in errors, errors
    assert 2 <= len(done) < len(list(shards.glob("*.parquet"))) == 8
    assert library.add(data).added == 128
    with Library.open(tmp_path / "ray") as merged:
        assert merged._session.store.rows(QUERY) == library._session.store.rows(QUERY)

    # Every frame is in a shard now, so this needs no cluster.
    again = cli("embed", model_folder, data / "imgs", "--out", tmp_path / "v.npz", *on_ray[2:])
    assert again.status == 0 and "126 files are in shards already" in again.err
    saved = np.load(tmp_path / "v.npz")
    assert np.array_equal(saved["vectors"][5], model.embed(str(saved["paths"][5]))[0].vector)


def test_an_actor_refuses_a_folder_that_holds_another_model():
    with pytest.raises(entrep.EntrepError, match=r"holds the model \w+, not 0123"):
        _Worker(str(TINY_MODEL), "0123")(None)
