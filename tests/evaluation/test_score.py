import json
import unicodedata
import zipfile

import pytest

from entrep import EntrepError, score
from entrep.scoring.submission import submission_bytes


@pytest.fixture
def truth(lay):
    return lay(
        {
            "cls.json": {"a.png": "throat", "b.png": "ear-left", "c.png": "ear-left", "d.png": "vc-open"},
            "i2i.json": {"a.png": "b.png", "b.png": "a.png"},
            "t2i.json": {"họng đỏ": "a.png", "wax": ["b.png", "c.png"]},
        }
    )


def test_ids_and_names_are_read_and_a_missing_frame_is_wrong(truth):
    scores = score(truth, {"a.png": 6, "B.PNG": "Ear Left", "imgs/c.png": "2"}).classification
    assert (scores.accuracy, scores.unanswered) == (0.5, 1)


def test_a_frame_is_never_its_own_match_and_counts_once(truth):
    scores = score(truth, {"a.png": ["a.png", "c.png", "c.png", "b.png"], "b.png": "b.png"}).image_to_image
    assert (scores.recall_at_1, scores.mrr, scores.unanswered) == (0, 0.25, 1)


def test_a_frame_of_the_same_class_is_not_relevant(lay):
    truth = lay(
        {"cls.json": dict.fromkeys(["a.png", "b.png", "c.png"], "throat"), "i2i.json": {"a.png": "b.png"}}
    )
    assert score(truth, {"a.png": "c.png"}).image_to_image.mrr == 0


def test_a_zip_from_a_mac_is_read(truth, tmp_path):
    answers = {unicodedata.normalize("NFD", "họng đỏ"): "a.png", "wax": ["d.png", "c.png"]}
    with zipfile.ZipFile(tmp_path / "run.zip", "w") as archive:
        archive.writestr("run/answers.json", json.dumps(answers, ensure_ascii=False).encode("utf-8-sig"))
        archive.writestr("__MACOSX/run/._answers.json", b"junk")
    assert score(truth / "t2i.json", tmp_path / "run.zip").text_to_image.mrr == 0.75


def test_ids_keep_their_meaning_when_the_truth_lacks_a_class(lay, tmp_path):
    truth = lay({"cls.json": {"a.png": "elm", "b.png": "oak", "c.png": "oak", "d.png": "elm"}})
    answers = {"a.png": 1, "b.png": 2, "c.png": 2, "d.png": 0}
    (tmp_path / "cls.zip").write_bytes(submission_bytes("cls", answers, ["ash", "elm", "oak"]))
    assert score(truth, tmp_path / "cls.zip").classification.accuracy == 0.75


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a.png": "thraot"}', 'Did you mean "throat"'),
        ('{"a.png": 7}', '"7" is not a class'),
        ('{"a.png": true}', "expected a class id"),
        ('{"a.png": 1, "a.png": 2}', "answered twice"),
        ('{"x.png": 1}', "answers none"),
        ('{"wax": {"b.png": 1}}', "expected a file name"),
        ("[1]", "one JSON object"),
        ("{}", "no answers"),
    ],
)
def test_a_bad_submission_is_told_what_is_wrong(truth, tmp_path, text, message):
    (tmp_path / "run.json").write_text(text)
    with pytest.raises(EntrepError, match=f"run.json.*{message}"):
        score(truth, tmp_path / "run.json")


def test_ndcg_gives_part_credit_for_the_same_class_and_the_same_organ(lay):
    classes = {"a.png": "ear-left", "b.png": "ear-left", "c.png": "ear-right", "d.png": "throat"}
    truth = lay({"cls.json": classes, "t2i.json": {"wax": "a.png"}})
    scores = score(truth, {"wax": ["c.png", "d.png", "b.png"]}).text_to_image
    assert (scores.map, scores.ndcg) == pytest.approx(
        (0, (0.25 + 0.5 / 2) / (1 + 0.5 / 1.58496 + 0.25 / 2)), 1e-5
    )


def test_a_trec_run_is_scored_whatever_its_suffix(truth, tmp_path):
    (tmp_path / "mine.txt").write_text("wax Q0 d.png 1 9 me\r\nwax Q0 c.png 2 8 me\r\n", encoding="utf-8-sig")
    assert score(truth, tmp_path / "mine.txt").text_to_image.mrr == 0.25


def test_a_one_hot_list_is_no_class(lay):
    truth = lay({"cls.json": {"a.png": "throat"}})
    with pytest.raises(EntrepError, match="not a list of scores"):
        score(truth, {"a.png": [0, 0, 0, 0, 0, 0, 1]}, track="cls")
