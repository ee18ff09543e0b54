"""Take one part at a time out of the default recipe, on training splits alone.

    python benchmarks/ablation.py DATA_FOLDER

The folder holds ent-open, seven and second-hospital. Errors are out of fold. The heads fitted on ent-open
are also tried on the second hospital's ears, and on the noses and throats of seven. A change's 95%
interval is a paired bootstrap over groups.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

import entrep
from entrep.core.parallel import map_in_order
from entrep.data.scan import scan_dataset
from entrep.data.splits import folds
from entrep.fitting.ensemble import MemberLogits, fit_ensemble
from entrep.fitting.frozen import fit_frozen_head
from entrep.fitting.novelty import fit_novelty
from entrep.fitting.solver import one_blas_thread
from entrep.fitting.tasks import tasks_of
from entrep.fitting.views import ViewFeatures, training_views
from entrep.model.heads.bundle import Heads
from entrep.model.heads.novelty import organ_discount
from entrep.scoring.uncertainty import bootstrap
from entrep.training.export.graphs import frozen_image_graph
from entrep.training.features import EncoderStack
from entrep.training.pretrained import locate
from entrep.training.recipe import DEFAULT_RECIPE, load_recipe

RECIPE = load_recipe(DEFAULT_RECIPE)
ROWS = (
    "everything",
    "no random cameras",
    "no mirror images",
    "no patch head",
    "no ResNet",
    "no layout pooling",
)
# DINOv2's features end with the middle of the view, and the right half minus the left.
LAYOUT_WIDTH = 2 * 384


class Split:
    def __init__(self, folder, stack):
        self.scanned = scan_dataset(entrep.read_dataset(folder / "train"))
        self.records, self.tasks = self.scanned.data.records, tasks_of(self.scanned.data)
        self.folds = folds(self.records, self.scanned.groups, RECIPE.folds, 0)
        views = training_views(len(self.records), RECIPE.mirror, RECIPE.camera_views)
        self.features = ViewFeatures.of(stack, self.scanned, views)
        self.tokens = [stack.tokens(self.scanned, view) for view in views]

    def without(self, row):
        """Return the features and the tokens that are left."""
        views, (main, *others) = self.features.views, self.features.infos
        dropped = {"no random cameras": "camera", "no mirror images": "mirrored"}.get(row)
        kept = [n for n, view in enumerate(views) if not (dropped and getattr(view, dropped))]
        values = self.features.values[kept]
        if row == "no ResNet":
            values, others = values[..., : main.width], []
        if row == "no layout pooling":
            values = np.delete(values, np.s_[main.width - LAYOUT_WIDTH : main.width], axis=2)
            main = main.model_copy(update={"width": main.width - LAYOUT_WIDTH})
        features = replace(
            self.features, views=[views[n] for n in kept], values=values, infos=[main, *others]
        )
        return features, [self.tokens[n] for n in kept if row != "no patch head"]

    def fit(self, task, row):
        """Return the head, and which labelled frames it gets wrong out of fold, with their groups."""
        (features, tokens), target = self.without(row), self.tasks.heads[task]
        options = {"tokens": tokens, "auxiliary": len(features.infos) - 1} if task == "region" else {}
        fit = fit_frozen_head(target, features, self.folds, **options)
        wrong = fit.out_of_fold[0].argmax(axis=1) != target.targets[0]
        return fit, wrong, target.labelled


def measure(row, ent_open, seven, second):
    (region, *class_errors), (kind, *type_errors) = (ent_open.fit(task, row) for task in ("region", "type"))
    sided = np.array([record.region.endswith(("left", "right")) for record in seven.records])
    errors = [
        (ent_open, *class_errors),
        (ent_open, *type_errors),
        (seven, seven.fit("region", row)[1], sided),
    ]
    task, features = ent_open.tasks.heads["region"], ent_open.without(row)[0]
    member = MemberLogits([(0, region.head)], region.out_of_fold[:1])
    classifier, logs = fit_ensemble(task.classes, [member], task.labels, ent_open.folds)
    organs = ent_open.tasks.organs.tolist()
    novelty = fit_novelty(features, ent_open.folds, organ_discount(np.exp(logs), organs))
    heads = Heads(features.values.shape[2], (), classifier, novelty=novelty, discounted_organs=organs)

    def as_taken(split):
        values, pooling = split.without(row)[0].values[0], region.patch_pooling
        return (
            replace(heads, patch_pooling=pooling).with_patch_units(values, split.tokens[0])
            if pooling
            else values
        )

    ears, others = (
        as_taken(second),
        as_taken(seven)[[r.region.startswith(("nose", "throat")) for r in seven.records]],
    )
    is_ear = classifier.probabilities(ears).argmax(axis=1) == task.classes.index("ear")
    return errors, [
        f"{(is_ear & ~np.array([*map(heads.is_unfamiliar, ears)])).mean():.0%}",
        f"{roc_auc_score([r.type == 'abnormal' for r in second.records], kind.head(ears) @ [1, -1]):.2f}",
        f"{np.mean([*map(heads.is_unfamiliar, others)]):.0%}",
    ]


def cell(split, wrong, rows, base):
    change = (wrong.astype(int) - base)[rows]
    [(low, high)] = bootstrap(lambda draw: [len(change) * change[draw].mean()], split.scanned.groups[rows])
    return (
        f"{wrong[rows].sum()} of {rows.sum()}"
        if wrong is base
        else f"{wrong[rows].sum()} ({low:+.0f} to {high:+.0f})"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    stack = EncoderStack([frozen_image_graph(locate(member.encoder), member) for member in RECIPE.members])
    splits = [Split(data / name, stack) for name in ("ent-open", "seven", "second-hospital")]
    print(
        "| Row | Class errors | Type errors | Ear and nose errors | Called an ear | Abnormal, AUC "
        "| Other organs flagged |"
    )
    with one_blas_thread():
        results = [*map_in_order(lambda row: measure(row, *splits), ROWS)]
    for row, (errors, figures) in zip(ROWS, results, strict=True):
        cells = [cell(*error, base[1]) for error, base in zip(errors, results[0][0], strict=True)]
        print("|", " | ".join([row, *cells, *figures]), "|")


if __name__ == "__main__":
    main()
