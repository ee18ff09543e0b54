import pytest
from hypothesis import given
from hypothesis import strategies as st

from entrep import EntrepError
from entrep.scoring.trec import parse_run, run_bytes

names = st.text(min_size=1, max_size=8) | st.sampled_from(["a b.png", "50%20", "#1", "tai\ttrái"])


@given(st.dictionaries(names, st.lists(names, min_size=1, max_size=4)))
def test_any_names_survive_a_run_file(rankings):
    assert dict(parse_run(run_bytes(rankings).decode(), "run")) == rankings


def test_hits_are_ordered_by_score_whatever_the_lines_order():
    assert parse_run("q Q0 a 1 -2 x\n\nq\tQ0\tb\t2\t1e-3\tx\n", "run") == [("q", ["b", "a"])]


def test_ranx_reads_our_runs(tmp_path):
    import ranx

    (tmp_path / "a.trec").write_bytes(run_bytes({"left ear": ["a.png", "b.png"]}))
    assert ranx.Run.from_file(str(tmp_path / "a.trec")).to_dict() == {"left%20ear": {"a.png": 2, "b.png": 1}}


@pytest.mark.parametrize("line", ["left ear Q0 a 1 1 x", "q Q0 a 1 nan x", "q Q0 a"])
def test_a_bad_line_is_named(line):
    with pytest.raises(EntrepError, match="run, line 2"):
        parse_run(f"q Q0 a 1 1 x\n{line}", "run")
