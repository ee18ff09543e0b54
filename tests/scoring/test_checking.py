import io
import json
import unicodedata
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from entrep import EntrepError
from entrep.scoring.bootstrap import bootstrap_class_scores, bootstrap_rank_scores, clearly_better
from entrep.scoring.checking import Questions
from entrep.scoring.metrics import class_scores, rank_scores, recall_and_mrr
from entrep.scoring.submission import parse_submission, submission_bytes

FRAMES = ["a.png", "b.png", "c.png"]
QUESTIONS = Questions(
    FRAMES,
    {"cls": FRAMES, "i2i": FRAMES[:2], "t2i": ["ráy tai"]},
    ["ear", "nose"],
    {"ear": "ear", "nose": "nose"},
)


def check(content, name="answers.json", questions=QUESTIONS):
    content = content if isinstance(content, bytes) else content.encode()
    submission = parse_submission(content, name, questions.limits(2**20))
    return questions.check(submission, questions.track_of(submission))


def among(*classes):
    """Every frame is a query of both cls and i2i, as in most challenges."""
    return Questions(FRAMES, {"cls": FRAMES, "i2i": FRAMES}, classes, {name: name for name in classes})


def always(answer):
    return json.dumps(dict.fromkeys(FRAMES, answer))


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def test_files_as_people_save_them_are_simply_read():
    text = unicodedata.normalize("NFD", '{"Ráy tai": ["imgs/B.PNG", "a.png", "b.png"]}')
    mac = zipped({"run/out.json": f"\ufeff{text}", "__MACOSX/run/._out.json": "x", "run/.DS_Store": "x"})
    for content in (text, text.encode("utf-16"), mac):
        assert check(content) == {"ráy tai": ["b.png", "a.png"]}
    assert check('{"a.png": 1, "b.png": "EAR", "c.png": "1"}') == {
        "a.png": ["nose"],
        "b.png": ["ear"],
        "c.png": ["nose"],
    }


def test_every_fault_is_told_at_once():
    with pytest.raises(EntrepError) as refused:
        check('{"a.png": 2, "b.png": 0, "B.png": 0, "x.png": 0, "y.png": 0}', "cls.json")
    assert refused.value.problems == [
        'Unknown classes (1): "2" for "a.png".',
        'Repeated keys (1): "B.png".',
        'Extra keys (2): "x.png", "y.png".',
        'Missing keys (1): "c.png".',
        "The classes are 0 ear, 1 nose.",
    ]
    with pytest.raises(
        EntrepError, match=r'own match \(1\): "a.png". Answers that are not test frames \(1\): "z.png"'
    ):
        check('{"a.png": ["b.png", "a.png"], "b.png": "z.png"}', "i2i.json")


@pytest.mark.parametrize(
    "scores", [[0, 1, 0], [1.0, 0.0, 0.0], [0, 0.2, 0.8], [2, -1, 0], [False, True, False], ["0", "1", "0"]]
)
def test_one_hot_lists_probabilities_and_logits_are_not_classes(scores):
    with pytest.raises(EntrepError, match=r"Lists of scores in place of a class \(3\).*not a one-hot list"):
        check(always(scores), "cls.json", among("ear", "nose", "throat"))


def test_a_ranked_list_of_classes_gives_its_first_unless_it_may_be_one_hot():
    assert check(always([2, 0, 1]), "cls.json", among("ear", "nose", "throat"))["a.png"] == ["throat"]
    assert check(always(["nose", "ear"]), "cls.json")["a.png"] == ["nose"]
    with pytest.raises(EntrepError, match="Lists of scores"):
        check(always([0, 1]), "cls.json")
    with pytest.raises(EntrepError, match=r'Unknown classes .*"40"'):
        check(always([1, 40]), "cls.json")


def test_numbers_alone_do_not_tell_classes_from_image_pairs():
    questions, positions = among("ear", "nose", "throat"), '{"a.png": 1, "b.png": 0, "c.png": 0}'
    with pytest.raises(EntrepError, match=r"do not tell whether it is for cls or i2i. Choose the track"):
        check(positions, questions=questions)
    assert check(positions, "cls.json", questions)["a.png"] == ["nose"]
    only_classes = questions.track_of(
        parse_submission(positions.encode(), "a", questions.limits(99)), ["cls"]
    )
    assert only_classes == "cls"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a.png": 1, "b.png": 0}', 'not test frames .*by its file name, such as "a.png".*the i2i track'),
        ('{"a.png": "old/x.jpg", "b.png": "y.jpg", "c.png": "z.jpg"}', "not test frames"),
        ('{"ráy tai": [2, 0]}', "not test frames .*the t2i track"),
        ('{"ráy tai": "x"}', "not test frames"),
        ('{"0": 1}', 'None of its keys, such as "0", is a query of any track'),
    ],
)
def test_a_bad_retrieval_file_gets_a_retrieval_error(content, message):
    with pytest.raises(EntrepError, match=message) as refused:
        check(content)
    assert "class" not in str(refused.value)


def test_classes_named_by_numbers_are_never_read_as_ids():
    grades = among("1", "2", "3")
    assert check(always("1"), questions=grades)["a.png"] == ["1"]
    for number in (0, 1, 1.0, "0", 3):
        with pytest.raises(EntrepError, match="Write each name in quotes"):
            check(always(number), "cls.json", grades)
    with zipfile.ZipFile(io.BytesIO(submission_bytes("cls", dict.fromkeys(FRAMES, 0), "123"))) as archive:
        assert check(archive.read("cls.json"), "cls.json", grades)["a.png"] == ["1"]
    assert check(always(1), "cls.json", among("0", "1"))["a.png"] == ["1"]
    assert check(always(20), "cls.json", among("10", "20"))["a.png"] == ["20"]


_KEYS = st.sampled_from([*FRAMES, "ráy tai", "", "\ud800"])
_VALUES = st.recursive(
    _KEYS | st.none() | st.booleans() | st.integers() | st.floats(),
    lambda own: st.lists(own) | st.dictionaries(_KEYS, own),
    max_leaves=5,
)


@given(st.dictionaries(_KEYS, _VALUES) | _VALUES, st.sampled_from(["cls", "i2i", "t2i", "x"]))
def test_any_json_is_whole_or_refused(document, name):
    try:
        answers = check(json.dumps(document), f"{name}.json")
    except EntrepError as error:
        assert str(error).startswith(f"{name}.json")
    else:
        assert sorted(answers) in QUESTIONS.queries.values() and all(answers.values())


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("abcd")), min_size=1))
def test_a_draw_of_the_only_group_gives_the_scores_themselves(pairs):
    truth, said = zip(*pairs, strict=True)
    scores = class_scores(dict(enumerate(truth)), dict(enumerate(said)))
    expected = [scores.accuracy, scores.precision, scores.recall, scores.f1]
    assert bootstrap_class_scores(truth, said, [0] * len(pairs))[7] == pytest.approx(expected)


@given(st.lists(st.none() | st.integers(1, 6), min_size=1))
def test_the_challenges_two_figures_equal_the_full_scorers(ranks):
    rankings = {n: [*range(-rank + 1, 1)] if rank else [] for n, rank in enumerate(ranks)}
    scores = rank_scores(dict.fromkeys(rankings, (0,)), rankings)
    assert [*recall_and_mrr(ranks).values()] == pytest.approx([scores.recall_at_1, scores.mrr])
    assert bootstrap_rank_scores(ranks, [0] * len(ranks))[7] == pytest.approx(
        [scores.recall_at_1, scores.mrr]
    )


def test_a_lead_is_clear_only_if_it_is_spread_over_groups():
    first, second = [1] * 200, [1] * 180 + [None] * 20
    alone, in_twenties = np.arange(200), np.arange(200) // 20
    assert clearly_better(bootstrap_rank_scores(first, alone), bootstrap_rank_scores(second, alone))
    assert not clearly_better(
        bootstrap_rank_scores(first, in_twenties), bootstrap_rank_scores(second, in_twenties)
    )
    # The binomial interval of 180 in 200 is 85.8 to 94.2%.
    assert np.percentile(bootstrap_rank_scores(second, alone)[:, 0], (2.5, 97.5)) == pytest.approx(
        [0.858, 0.942], abs=0.01
    )
