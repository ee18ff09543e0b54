import csv
import io
import json
import shutil
import subprocess

import numpy as np
import pytest
from scipy.stats import bootstrap
from tiny_model import TINY_MODEL

import entrep
from entrep.scoring.bootstrap import RESAMPLES
from entrep.scoring.metrics import class_scores

CLASSES = ["ear-left", "ear-right", "throat"]
AWKWARD = r"[50%] a_b & \c{d} #1 $x^2$ ~ <*>"


@pytest.fixture
def contest(lay, tmp_path):
    """Ground truth for 60 patients' 240 frames, without the frames. Errors come in whole patients."""
    rng = np.random.default_rng(0)
    patients, truth = np.repeat(np.arange(60), 4), rng.integers(3, size=240)
    skill = rng.random(60)[patients]
    answers = {
        name: np.where(skill + rng.normal(0, 0.1, 240) < share, truth, (truth + 1) % 3)
        for name, share in (("old", 0.6), ("new", 0.8))
    }
    names = [f"{number:03}.png" for number in range(240)]
    rows = zip(names, truth, patients, strict=True)
    data = lay(
        {"data.json": [{"Path": n, "Classification": CLASSES[c], "Group": f"p{p}"} for n, c, p in rows]}
    )
    for name, own in answers.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "cls.json").write_text(
            json.dumps({n: CLASSES[c] for n, c in zip(names, own, strict=True)})
        )
    return data, truth, answers


def figure(comparison, entry, metric, track="cls"):
    [found] = [f for f in comparison.figures if (f.track, f.entry, f.metric) == (track, entry, metric)]
    return found


def test_paired_intervals_agree_with_scipys_bootstrap_over_patients(contest, tmp_path):
    data, truth, answers = contest
    comparison = entrep.compare(data, [tmp_path / "old", tmp_path / "new"])
    right = [(answers[name] == truth).reshape(60, 4).mean(axis=1) for name in ("new", "old")]
    expected = bootstrap(
        right, lambda a, b, axis: (a - b).mean(axis), paired=True, method="percentile", rng=1
    )
    accuracy = figure(comparison, "new", "accuracy")
    assert accuracy.difference == pytest.approx(right[0].mean() - right[1].mean())
    assert accuracy.paired[1:] == pytest.approx(tuple(expected.confidence_interval), abs=0.012)
    # Drawing frames, or drawing each entry apart, would give intervals that are clearly different.
    by_frame = [(answers[name] == truth).astype(float) for name in ("new", "old")]
    for samples, paired in ((by_frame, True), (right, False)):
        wrong = bootstrap(
            samples, lambda a, b, axis: a.mean(axis) - b.mean(axis), paired=paired, method="percentile", rng=1
        )
        assert accuracy.paired[1:] != pytest.approx(tuple(wrong.confidence_interval), abs=0.02)


def test_the_paired_interval_of_f1_follows_from_scoring_each_draw_anew(contest, tmp_path):
    data, truth, answers = contest
    differences = []
    for patients in np.random.default_rng(0).integers(60, size=(RESAMPLES, 60)):
        rows = (4 * patients[:, None] + np.arange(4)).ravel()
        drawn = [dict(enumerate(values[rows].tolist())) for values in (truth, answers["new"], answers["old"])]
        differences.append(class_scores(drawn[0], drawn[1]).f1 - class_scores(drawn[0], drawn[2]).f1)
    f1 = figure(entrep.compare(data, [tmp_path / "old", tmp_path / "new"]), "new", "f1")
    assert f1.paired[1:] == pytest.approx(tuple(np.percentile(differences, (2.5, 97.5))))


def test_it_lists_the_frames_on_which_entries_differ(contest, cli, tmp_path):
    data, truth, answers = contest
    differing = np.flatnonzero((answers["old"] == truth) != (answers["new"] == truth))
    files = "--disagreements", tmp_path / "differ.csv", "--report", tmp_path / "page.html"
    done = cli("compare", data, tmp_path / "old", tmp_path / "new", *files)
    assert done.status == 0 and f"{len(differing)} in cls" in done.out and "new vs old" in done.out
    rows = list(csv.DictReader((tmp_path / "differ.csv").open(encoding="utf-8-sig")))
    assert [(row["query"], row["answer of new"]) for row in rows] == [
        (f"{n:03}.png", CLASSES[answers["new"][n]]) for n in differing
    ]
    assert f"they differ on {len(differing)}" in (tmp_path / "page.html").read_text("utf-8")


def test_ranks_are_compared_query_by_query(lay, tmp_path):
    data = lay({"a.png": None, "b.png": None, "c.png": None, "t2i.json": {"wax": "a.png", "pus": "b.png"}})
    entries = {
        "first": {"wax": ["a.png"], "pus": ["a.png", "c.png", "b.png"]},
        "second": {"pus": ["b.png", "a.png"]},
    }
    for name, rankings in entries.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(rankings))
    comparison = entrep.compare(data, {name: tmp_path / f"{name}.json" for name in entries})
    assert figure(comparison, "second", "mrr", "t2i").difference == pytest.approx(1 / 2 - (1 + 1 / 3) / 2)
    assert {d.query: dict(d.ranks) for d in comparison.disagreements} == {
        "wax": {"first": 1, "second": None},
        "pus": {"first": 3, "second": 1},
    }


def test_a_model_scores_as_evaluate_does_and_ties_with_its_own_submission(phantoms, cli, tmp_path):
    data, table = phantoms / "test", tmp_path / "outcomes.csv"
    entrep.submit(TINY_MODEL, data, out=tmp_path / "sent", top=100)
    scores = entrep.evaluate(TINY_MODEL, data, outcomes=table)
    comparison = entrep.compare(data, [entrep.Model.load(TINY_MODEL), tmp_path / "sent"])
    assert figure(comparison, "model", "f1").value == pytest.approx(scores.classification.f1)
    assert figure(comparison, "model", "map", "t2i").value == pytest.approx(scores.text_to_image.map)
    assert {f.paired for f in comparison.figures if f.entry == "sent"} == {(0, 0, 0)}
    assert comparison.synthetic and comparison.disagreements == ()
    assert "Synthetic" in comparison.to_latex() and "Synthetic" in comparison._repr_html_()
    assert len(comparison.to_dataframe()) == len(comparison.figures)

    rows = list(csv.DictReader(table.open(encoding="utf-8-sig")))
    ranks = [int(row["rank"]) for row in rows if row["track"] == "i2i"]
    assert np.mean(1 / np.array(ranks)) == pytest.approx(scores.image_to_image.mrr)
    right = [row["answer"] == row["truth"] for row in rows if row["track"] == "cls"]
    assert np.mean(right) == pytest.approx(scores.classification.accuracy)

    command = "compare", data, TINY_MODEL, tmp_path / "sent"
    assert json.loads(cli(*command, "--json").out)["figures"][0] == vars(comparison.figures[0])
    assert next(csv.DictReader(io.StringIO(cli(*command, "--csv").out)))["synthetic"] == "True"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex, which CI installs")
def test_the_latex_compiles_whatever_the_entries_are_called(contest, tmp_path):
    comparison = entrep.compare(contest[0], {"*old": tmp_path / "old", AWKWARD: tmp_path / "new"})
    (tmp_path / "table.tex").write_text(comparison.to_latex())
    (tmp_path / "paper.tex").write_text(r"\documentclass{article}\begin{document}\input{table}\end{document}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0 and "Overfull" not in done.stdout, done.stdout
    assert (tmp_path / "paper.pdf").stat().st_size > 1000


def test_a_partial_or_single_answer_submission_is_marked_wherever_its_figures_show(lay, tmp_path):
    data = lay({"a.png": None, "b.png": None, "t2i.json": {"wax": "a.png", "pus": "b.png"}})
    entries = {"whole": {"wax": ["a.png", "b.png"], "pus": ["b.png"]}, "part": {"wax": "a.png"}}
    comparison = entrep.compare(data, entries, report=tmp_path / "a.html")
    for text in (comparison.to_latex(), comparison._repr_html_(), (tmp_path / "a.html").read_text("utf-8")):
        assert "part leaves 1 unanswered" in text and "part gives one frame a query" in text
        assert "whole leaves" not in text and "whole gives" not in text
    with pytest.raises(entrep.EntrepError, match="shares no scored track"):
        entrep.compare(lay({"cls.json": {"a.png": "throat"}}), [entries["part"], {"a.png": "throat"}])


def test_scoring_copies_of_training_frames_is_called_no_test(lay, frames, capsys):
    copy, labels = frames[0].read_bytes(), {"a.png": "throat"}
    data = lay({"train/a.png": copy, "public/a.png": copy, "public/b.png": None, "public/cls.json": labels})
    entrep.evaluate(TINY_MODEL, data)
    assert '1 of these 2 frames are in the "train" split' in capsys.readouterr().err


def test_an_entrys_name_stays_text_on_the_page(contest, tmp_path):
    entrep.compare(
        contest[0], {"<script>": tmp_path / "old", "new": tmp_path / "new"}, report=tmp_path / "a.html"
    )
    page = (tmp_path / "a.html").read_text("utf-8")
    assert "&lt;script&gt;" in page and "<script>" not in page


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["old"], "at least two"),
        (["old", "old"], "given twice"),
        (["old", "gone"], "gone"),
        (["old", "new", "--json", "--latex"], "Choose one"),
        (["old", "new", "--disagreements", "a.txt"], "ends in .csv"),
    ],
)
def test_a_bad_request_names_its_cause(contest, cli, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    done = cli("compare", contest[0], *arguments)
    assert done.status == 1 and cause in done.err
