"""Measure each stage of retrieval by switching it off, and search by each kind of wording.

    python benchmarks/retrieval.py MODEL DATA

DATA may hold a `queries.tsv` with the columns kind, query and relevant (descriptions between bars).
"""

import argparse
import csv
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

import entrep
from entrep.data.truth import truth_of
from entrep.evaluation.answers import Answers
from entrep.evaluation.described import frame_to_description, similar_cases
from entrep.inference import engine_of
from entrep.scoring.metrics import query_scores, rank_scores


def without(weights, *positions):
    return tuple(0 if n in positions else weight for n, weight in enumerate(weights))


def stages(heads):
    def ranked(**changes):
        return replace(heads, ranking=replace(heads.ranking, **changes))

    own = heads.ranking
    cosine = {"gate": 0, "rerank": 0, "cases": without(own.cases, 1, 2)}
    return {
        "everything": heads,
        "no reranker": ranked(rerank=0),
        "no reranker or gate": ranked(gate=0, rerank=0),
        "image vector alone": ranked(**cosine),
        "raw features alone": replace(ranked(**cosine, same_patient=1), image=None),
        "text space alone": ranked(words=without(own.words, 1), describe=without(own.describe, 1, 2)),
        "findings alone": ranked(words=without(own.words, 0), describe=without(own.describe, 0)),
    }


def wordings(path, data):
    with path.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    kinds = defaultdict(dict)
    for row in rows:
        wanted = row["relevant"].split("|")
        kinds[row["kind"]][row["query"]] = {r.name for r in data.records if r.description_en in wanted}
    return kinds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", type=Path)
    arguments = parser.parse_args()
    engine, data = engine_of(arguments.model), entrep.read_dataset(arguments.data)
    truth, answers, heads = truth_of(data), Answers(engine, data), engine.heads
    print("Chosen by validation:", heads.ranking)
    print("| Stages | pairs R@1 | pairs MRR | similar cases | description | text R@1 | text mAP |")
    for name, engine.heads in stages(heads).items():
        pairs, text = (
            rank_scores(truth.i2i, answers.similar(None)),
            rank_scores(truth.t2i, answers.search(None)),
        )
        shares = similar_cases(data, answers), frame_to_description(data, answers)
        figures = pairs.recall_at_1, pairs.mrr, *shares, text.recall_at_1, text.map
        print(f"| {name} |", *(f"{100 * figure:.1f} |" for figure in figures), flush=True)
    engine.heads = heads
    if (arguments.data / "queries.tsv").is_file():
        for kind, relevant in wordings(arguments.data / "queries.tsv", data).items():
            each = [own["precision_at_10"] for own in query_scores(relevant, answers.search(10, relevant))]
            low = {query: own for query, own in zip(relevant, each, strict=True) if own < 1}
            print(f"{kind}: precision at 10 is {100 * np.mean(each):.1f} over {len(each)} queries. {low}")


if __name__ == "__main__":
    main()
