"""Sites with unlike classes, in one process and over real Flower connections on loopback."""

import json
import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
import tomli_w
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import given
from hypothesis import strategies as st

import entrep
from entrep.cli.main import run
from entrep.data.dataset import subset
from entrep.data.scan import scan_dataset
from entrep.data.write import write_dataset
from entrep.federation.aggregation import NO_FOLD, Sites
from entrep.federation.components import SharedEncoder
from entrep.federation.descent import fit_linear
from entrep.federation.link import Link
from entrep.federation.site import Site
from entrep.federation.wire import pack, unpack
from entrep.fitting.logistic import LogisticRegression
from entrep.fitting.moments import Moments
from entrep.fitting.tasks import tasks_of
from entrep.fitting.views import ViewFeatures, training_views
from entrep.inference import engine_of
from entrep.model.heads.linear import log_softmax
from entrep.training.export.graphs import ImageGraph
from entrep.training.features import EncoderStack


@pytest.fixture(scope="module")
def clinics(phantoms, tmp_path_factory):
    """One has only ears and throats, and the other the rest."""
    data, root = entrep.read_dataset(phantoms / "train"), tmp_path_factory.mktemp("clinics")
    for name in ("first", "second"):
        own = {r.path for r in data.records if r.region.startswith(("ear", "throat")) == (name == "first")}
        write_dataset(subset(data, own), root / name)
    return [root / "first", root / "second"]


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as own:
        return own.getsockname()[1]


@pytest.fixture
def keys(tmp_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=localhost")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    signed = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False)
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    (tmp_path / "hub.pem").write_bytes(signed.sign(key, hashes.SHA256()).public_bytes(pem))
    (tmp_path / "hub.key").write_bytes(key.private_bytes(pem, form, serialization.NoEncryption()))
    (tmp_path / "phrase").write_text("a phrase that all sites share\n")
    (tmp_path / "as saved on Windows").write_text("a phrase that all sites share\r\n", "utf-8-sig")
    (tmp_path / "wrong").write_text("a phrase that nobody shares")
    return tmp_path


def federate(*arguments):
    return run(["federate", *map(str, arguments)])


@given(st.lists(st.integers(0, 6), min_size=1, max_size=4).filter(any))
def test_moments_of_parts_join_to_those_of_the_whole(sizes):
    x = 50 + np.random.default_rng(0).normal(size=(sum(sizes), 3))
    parts = [Moments(**unpack(pack(Moments.of(part)))) for part in np.split(x, np.cumsum(sizes)[:-1])]
    joined = Moments.joined(parts)
    assert joined.count == len(x) and np.allclose(joined.mean, x.mean(axis=0))
    assert np.allclose(joined.scatter, len(x) * np.cov(x.T, bias=True), atol=1e-4)


@pytest.mark.parametrize("value", [float("nan"), np.array([1, np.inf])])
def test_a_value_that_is_not_a_number_is_refused(value):
    with pytest.raises(ValueError, match="not a number"):
        unpack(pack([value]))


def test_summed_gradients_give_the_pooled_head_on_frames_and_mirror_images(clinics, phantoms, model):
    class Here(Sites):
        def ask(self, question, **arguments):
            return [unpack(pack(getattr(site, question)(**unpack(pack(arguments))))) for site in own]

    own, sites = [Site(entrep.read_dataset(folder)) for folder in clinics], Here()
    data, engine = entrep.read_dataset(phantoms / "train"), engine_of(model)
    graph = ImageGraph(engine.content("image.onnx"), engine.manifest.image_encoders[0])
    names, views = [*data.labels.names], training_views(len(data), mirror=True, camera_views=0)
    settings = {"types": [], "ontology": {}, "folds": 2, "seed": 0, "views": views}
    sites.ask("begin", labels=data.labels.model_dump(), regions=names, **settings)
    [[head]] = fit_linear(sites, SharedEncoder.share(sites, "0", graph), "region", 7, [NO_FOLD], [1000])
    x = ViewFeatures.of(EncoderStack([graph]), scan_dataset(data), views).values
    pooled = LogisticRegression(x, tasks_of(data).heads["region"].targets, 7).fit(1000)
    assert np.abs(np.exp(log_softmax(head(x))) - np.exp(log_softmax(pooled(x)))).max() < 0.01


def test_sites_train_heads_and_adapters_over_tls_and_send_no_record(
    clinics, phantoms, model, tiny, keys, port, monkeypatch, capsys
):
    from entrep.federation import on_flower

    answers = []
    answer = on_flower._Answering.fit

    def overheard(self, asked):
        reply = answer(self, asked)
        answers.append(reply.parameters.tensors[0] + reply.parameters.tensors[1][:4096])
        return reply

    monkeypatch.setattr(on_flower._Answering, "fit", overheard)
    tune = {"epochs": 2, "lora_rank": 2, "descriptions": 0}
    members = [
        {"encoder": "facebook/dinov2-small", "prune": True, "multi_depth": True},
        {"encoder": str(tiny / "test_resnet"), "size": 32, "tune": tune},
    ]
    (keys / "r.toml").write_text(tomli_w.dumps({"folds": 2, "mirror": True, "members": members}))
    trust, out = ["--certificate", keys / "hub.pem", "--secret"], keys / "model"
    options = ["--out", out, "--recipe", keys / "r.toml", "--port", port, "--key", keys / "hub.key"]

    def join(folder, secret):
        return federate("join", f"localhost:{port}", folder, "--name", folder.name, *trust, keys / secret)

    with ThreadPoolExecutor(3) as pool:
        served = pool.submit(federate, "serve", "--sites", 2, *options, *trust, keys / "phrase")
        stranger = join(clinics[0], "wrong")
        joined = [*pool.map(join, clinics, ("phrase", "as saved on Windows"))]
    assert (served.result(), stranger, joined) == (0, 1, [0, 0])
    assert "turned away, since its secret is not the coordinator's" in capsys.readouterr().err

    ours, pooled = (entrep.evaluate(own, phantoms / "test") for own in (out, model))
    assert ours.classification.accuracy >= pooled.classification.accuracy - 0.08
    assert ours.image_to_image.mrr >= pooled.image_to_image.mrr - 0.15
    assert ours.text_to_image.mrr >= pooled.text_to_image.mrr - 0.15
    heads, wanted = engine_of(out).heads, engine_of(model).heads
    assert heads.concepts.rules == wanted.concepts.rules and len(heads.region.members) == 2
    assert ours.flagged <= pooled.flagged + 5 and heads.novelty and heads.domain
    assert json.loads((out / "manifest.json").read_text())["frames"] == 126
    card = (out / "README.md").read_text("utf-8")
    assert "federation. Sites: 2." in card and "| throat | 18 |\n" in card

    sent, records = b"".join(answers), entrep.read_dataset(clinics[0]).records
    private = {text for r in records for text in (r.path.stem, r.group, *r.descriptions) if len(text) > 8}
    assert private and not [text for text in private if json.dumps(text)[1:-1].encode() in sent]
    assert not [form for form in (b"[%d,", b"[%d]", b",%d]") if b'"shape":' + form % len(records) in sent]


@pytest.mark.parametrize(("encoding", "end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")])
def test_a_certificate_reads_the_same_however_it_was_saved(keys, encoding, end):
    (keys / "mailed.pem").write_text((keys / "hub.pem").read_text(), encoding, newline=end)
    assert Link.read("localhost", 1, None, keys / "mailed.pem").certificate == (keys / "hub.pem").read_bytes()


def test_a_site_that_is_killed_stops_the_others_with_its_name(clinics, port, capsys):
    from entrep.federation.on_flower import connected_sites

    join = ["join", f"127.0.0.1:{port}", clinics[0], "--name"]
    with (
        subprocess.Popen([sys.executable, "-m", "entrep", "federate", *join, "Hue"]) as process,
        ThreadPoolExecutor(1) as pool,
    ):
        other = pool.submit(federate, *join, "Vinh")
        with (
            pytest.raises(entrep.EntrepError, match="Hue has left"),
            connected_sites(Link.read("127.0.0.1", port, None, None), 2) as sites,
        ):
            process.kill()
            process.wait()
            sites.ask("roster")
    assert other.result() == 1 and f"error: 127.0.0.1:{port}: Hue has left" in capsys.readouterr().err


def test_what_cannot_work_is_refused_before_any_site_waits(cli, clinics, keys, port):
    serve = ["federate", "serve", "--sites", 2, "--out", keys / "m"]
    join = ["federate", "join", f"127.0.0.1:{port}", clinics[0], "--wait", 0]
    (keys / "short").write_text("short")
    (keys / "empty").touch()
    (keys / "flip.toml").write_text(tomli_w.dumps({"members": [{"encoder": "main", "test_flip": True}]}))
    members = [{"encoder": "main"}, {"encoder": "second", "auxiliary": True}]
    (keys / "auxiliary.toml").write_text(tomli_w.dumps({"members": members}))
    (keys / "hub.cer").write_bytes(ssl.PEM_cert_to_DER_cert((keys / "hub.pem").read_text()))
    for arguments, cause in (
        ([*serve, "--host", "0.0.0.0"], "needs --certificate and --secret"),
        ([*serve, "--secret", keys / "short"], "short: a secret needs at least 16"),
        ([*serve, "--certificate", keys / "hub.pem"], "hub.pem: not a PEM certificate with its key"),
        ([*serve, "--key", keys / "hub.key"], "--key needs --certificate"),
        ([*serve, "--recipe", keys / "flip.toml"], "flip.toml: sites cannot train with test_flip"),
        ([*serve, "--recipe", "standard"], "sites cannot train with patch_head. Try fast or adapters."),
        ([*serve, "--recipe", keys / "auxiliary.toml"], "sites cannot train with auxiliary"),
        (["federate", "join", "hub", clinics[0]], '"hub" is not an address'),
        ([*join, "--certificate", keys / "empty"], "empty: not a PEM certificate"),
        ([*join, "--certificate", keys / "hub.cer"], "hub.cer: binary (DER or PKCS #12), not PEM"),
        (join, "no coordinator answers"),
    ):
        refused = cli(*arguments)
        assert refused.status == 1 and cause in refused.err.splitlines()[-1]
