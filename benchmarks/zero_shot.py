"""Measure what a zero-shot model can and cannot tell, on labelled frames.

python benchmarks/zero_shot.py MODEL DATA
"""

import argparse

import numpy as np
from sklearn.metrics import roc_auc_score

import entrep
from entrep.data.truth import truth_of
from entrep.evaluation.answers import Answers
from entrep.evaluation.described import similar_cases
from entrep.inference import engine_of
from entrep.scoring.metrics import rank_scores


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    arguments = parser.parse_args()
    engine, data = engine_of(arguments.model), entrep.read_dataset(arguments.data)
    answers, truth = Answers(engine, data), truth_of(data)
    parents = {label.name: label.organ for label in data.labels.classes}
    organ = {record.name: parents[record.region] for record in data.records}
    print("Image pairs:", rank_scores(truth.i2i, answers.similar(None)))
    print(f"Similar cases: {similar_cases(data, answers):.3f}")

    names = sorted(engine.heads.concepts.rules, key=engine.heads.concepts.rules.get)
    guesses = {name: names[engine.heads.findings(own).argmax()] for name, own in answers.features().items()}
    print(f"The likeliest organ is right for {np.mean([guesses[n] == organ[n] for n in guesses]):.3f}")
    for text, ranking in answers.search(None).items():
        own = organ[min(truth.t2i[text])]
        within = [name in truth.t2i[text] for name in ranking if organ[name] == own]
        top, area = (
            np.mean([organ[n] == own for n in ranking[:10]]),
            roc_auc_score(within, -np.arange(len(within))),
        )
        print(f"{text}: {top:.0%} of the first ten show its organ; AUC within that organ {area:.2f}")


if __name__ == "__main__":
    main()
