import json
import re
import shutil

from tiny_model import TINY_MODEL

import entrep


def text_of(page):
    return " ".join(re.sub(r"<[^>]+>", " ", page.read_text(encoding="utf-8")).split())


def test_the_report_shows_the_scores_the_mistakes_and_labels_as_text(model, frames, lay, tmp_path):
    answers = [p for p in model.classify(frames) if p.region not in (None, "throat")][:4]
    rows = [{"Path": p.path.name, "Class": p.region, "Device": "<script>x</script>"} for p in answers]
    rows[0] |= {"Class": "throat", "Device": "phone"}
    root = lay({p.path.name: p.path.read_bytes() for p in answers} | {"data.json": rows})
    entrep.evaluate(model, root, report=tmp_path / "r.html")
    page, text = (tmp_path / "r.html").read_text(encoding="utf-8"), text_of(tmp_path / "r.html")
    assert "Accuracy 75.0" in text and "Worst mistakes: 1 of 1" in text and "Synthetic" in text
    assert "&lt;script&gt;x&lt;/script&gt; 3 100.0 phone 1 0.0" in text and "<script" not in page
    assert [source[:11] for source in re.findall(r'(?:src|href)="([^"]*)', page)] == ["data:image/"]


def test_the_report_shows_the_worst_queries_as_pictures(model, frames, lay, tmp_path):
    files = {f"{n}.png": frames[n].read_bytes() for n in (0, 1, 9)}
    root = lay(files | {"i2i.json": {"0.png": "9.png", "1.png": "0.png"}, "t2i.json": {"<b>ear": [*files]}})
    entrep.evaluate(model, root, report=tmp_path / "r.html")
    text = text_of(tmp_path / "r.html")
    assert "Text to image n = 1 Recall@1 100.0" in text
    assert "the worst queries 0.png : the first relevant frame is at rank 2" in text
    assert (tmp_path / "r.html").read_text(encoding="utf-8").count("<img") == 4


def test_the_report_gives_auc_coverage_and_the_devices_left_out_in_training(cli, phantoms, tmp_path):
    model = shutil.copytree(TINY_MODEL, tmp_path / "model")
    manifest = json.loads((model / "manifest.json").read_bytes())
    manifest["validation"]["device: rigid"] = {"frames": 12, "accuracy": 0.75, "organ_accuracy": 1}
    (model / "manifest.json").write_text(json.dumps(manifest))
    scores = entrep.evaluate(model, phantoms / "test", report=tmp_path / "r.html")
    text, types = (
        text_of(tmp_path / "r.html"),
        [r.type for r in entrep.read_dataset(phantoms / "test").records],
    )
    assert f"Type: abnormal {types.count('abnormal')} {len(types)} {scores.type_auc:.2f}" in text
    assert "rigid 12 75.0 100.0" in text and "By device" not in text
    assert f"100.0 {100 * scores.classification.accuracy:.1f}" in text.partition("Coverage Accuracy")[2]
    printed = cli("evaluate", model, phantoms / "test").out
    assert f"Type AUC: {scores.type_auc:.3f}" in printed and "finding auc" not in printed


def test_a_finding_is_judged_within_its_organ_and_not_where_it_is_denied(frames, lay, tmp_path):
    said = [("ear-left", "earwax"), ("ear-right", "no earwax"), ("ear-left", "normal"), ("throat", "normal")]
    rows = [{"Path": f"{n}.png", "Class": c, "DescriptionEN": text} for n, (c, text) in enumerate(said)]
    root = lay({f"{n}.png": frames[n].read_bytes() for n in range(4)} | {"data.json": rows})
    entrep.evaluate(TINY_MODEL, root, report=tmp_path / "r.html")
    assert re.search(r"Frames AUC [a-z ]+ 1 3 ", text_of(tmp_path / "r.html"))


def test_the_dataset_report_counts_classes_by_split_and_words(cli, phantoms, tmp_path):
    assert cli("inspect", phantoms, "--report", tmp_path / "r.html").status == 0
    text = text_of(tmp_path / "r.html")
    assert "Classes: train nose-right 18" in text and "Classes: test nose-right 4" in text
    assert " ear 44 " in text and " trái 44 " in text
