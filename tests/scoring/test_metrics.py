import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, precision_recall_fscore_support

from entrep.scoring.metrics import class_scores, rank_scores

classes, frames = st.sampled_from("abcd"), st.sampled_from("lmnopqrstuvwxyz")


def test_unanswered_query_counts_as_zero():
    assert rank_scores({"q1": {"a"}, "q2": {"b"}}, {"q1": ["x", "a"]}).mrr == 0.25


def test_classes_are_weighted_by_support():
    scores = class_scores({"1": "a", "2": "a", "3": "a", "4": "b"}, {"1": "a", "2": "a", "3": "b", "4": "b"})
    assert (scores.accuracy, scores.precision, scores.f1) == pytest.approx((3 / 4, 7 / 8, 3 / 5 + 1 / 6))


@given(st.lists(st.tuples(classes, classes | st.none()), min_size=1, max_size=40))
def test_class_scores_equal_scikit_learns(pairs):
    truth, answers = [t for t, _ in pairs], [a or "unanswered" for _, a in pairs]
    scores = class_scores(dict(enumerate(truth)), {n: a for n, (_, a) in enumerate(pairs) if a})
    weighted = precision_recall_fscore_support(truth, answers, average="weighted", zero_division=0)[:3]
    expected = (accuracy_score(truth, answers), *weighted)
    assert (scores.accuracy, scores.precision, scores.recall, scores.f1) == pytest.approx(expected)


@given(
    st.lists(st.tuples(st.sets(frames, min_size=1), st.lists(frames, unique=True)), min_size=1, max_size=8)
)
def test_rank_scores_equal_ranxs(queries):
    import ranx

    queries = [*queries, ({"s"}, ["t", "s"])]  # ranx cannot hold a run with no answer at all.
    truth = {f"q{n}": relevant for n, (relevant, _) in enumerate(queries)}
    rankings = {f"q{n}": ranking for n, (_, ranking) in enumerate(queries) if ranking}
    qrels = ranx.Qrels({query: dict.fromkeys(relevant, 1) for query, relevant in truth.items()})
    run = ranx.Run({q: {f: 1 / rank for rank, f in enumerate(ranking, 1)} for q, ranking in rankings.items()})
    # The paper's Recall@1 is what ranx calls the hit rate.
    names = {f"hit_rate@{k}": f"recall_at_{k}" for k in (1, 5, 10)}
    names |= {"mrr": "mrr", "map": "map", "precision@10": "precision_at_10", "ndcg@10": "ndcg"}
    expected = ranx.evaluate(qrels, run, list(names), make_comparable=True)
    scores = vars(rank_scores(truth, rankings))
    assert {theirs: scores[ours] for theirs, ours in names.items()} == pytest.approx(expected)
