import re

import entrep


def text_of(page):
    return " ".join(re.sub(r"<[^>]+>", " ", page.read_text(encoding="utf-8")).split())


def test_the_report_shows_the_scores_the_mistakes_and_labels_as_text(model, frames, lay, tmp_path):
    answers = [p for p in model.classify(frames) if p.region not in (None, "throat")][:4]
    rows = [{"Path": p.path.name, "Class": p.region, "Device": "<script>x</script>"} for p in answers]
    rows[0]["Class"] = "throat"
    root = lay({p.path.name: p.path.read_bytes() for p in answers} | {"data.json": rows})
    entrep.evaluate(model, root, report=tmp_path / "r.html")
    page, text = (tmp_path / "r.html").read_text(encoding="utf-8"), text_of(tmp_path / "r.html")
    assert "Accuracy 75.0" in text and "Worst mistakes: 1 of 1" in text and "Synthetic" in text
    assert "&lt;script&gt;x&lt;/script&gt; 4 75.0" in text and "<script" not in page
    assert [source[:11] for source in re.findall(r'(?:src|href)="([^"]*)', page)] == ["data:image/"]


def test_the_report_shows_the_worst_queries_as_pictures(model, frames, lay, tmp_path):
    files = {f"{n}.png": frames[n].read_bytes() for n in (0, 1, 9)}
    root = lay(files | {"i2i.json": {"0.png": "9.png", "1.png": "0.png"}, "t2i.json": {"<b>ear": [*files]}})
    entrep.evaluate(model, root, report=tmp_path / "r.html")
    text = text_of(tmp_path / "r.html")
    assert "Text to image n = 1 Recall@1 100.0" in text
    assert "the worst queries 0.png : the first relevant frame is at rank 2" in text
    assert (tmp_path / "r.html").read_text(encoding="utf-8").count("<img") == 4


def test_the_dataset_report_counts_classes_by_split_and_words(cli, phantoms, tmp_path):
    assert cli("inspect", phantoms, "--report", tmp_path / "r.html").status == 0
    text = text_of(tmp_path / "r.html")
    assert "Classes: train nose-right 18" in text and "Classes: test nose-right 4" in text
    assert " ear 44 " in text and " trái 44 " in text
