"""From the sites' answers to a model folder. The coordinator has no frames of its own."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from entrep.core.atomic import check_replaceable
from entrep.core.errors import EntrepError
from entrep.core.labels import LabelSet
from entrep.core.progress import note
from entrep.core.records import TYPES
from entrep.federation import classes, vectors
from entrep.federation.aggregation import NO_FOLD, Sites
from entrep.federation.averaging import train_adapters
from entrep.federation.classes import FederatedMember
from entrep.federation.components import SharedEncoder, pca_by_fold
from entrep.federation.unfamiliar import fit_detectors
from entrep.fitting.concepts import DescribedFrames
from entrep.fitting.image_vector import MAX_DIMENSIONS
from entrep.fitting.solver import one_blas_thread
from entrep.fitting.views import training_views
from entrep.language.records import folded_words, wordings_of
from entrep.model.heads.bundle import Heads
from entrep.model.manifest import holds_only_a_model
from entrep.model.training_facts import FrameCount, TrainingFacts
from entrep.training.export.graphs import frozen_image_graph
from entrep.training.plan import Plan
from entrep.training.pretrained import Pretrained
from entrep.training.recipe import Member


def _unsupported_setting(member: Member) -> str | None:
    tune = member.tune
    faults = {
        "auxiliary": member.auxiliary,
        "test_flip": member.test_flip,
        "tuning without lora_rank": tune and not tune.lora_rank,
        "patience": tune and tune.patience,
        'keep = "folds"': tune and tune.keep == "folds",
        "descriptions above 0": tune and tune.descriptions,
    }
    return next((name for name, fault in faults.items() if fault), None)


class Coordinator:
    """The constructor runs every check that needs no site, so that none is kept waiting for an error."""

    def __init__(self, plan: Plan, out: Path, labels: LabelSet | None) -> None:
        faults = ["patch_head"] if plan.recipe.patch_head else []
        faults += filter(None, map(_unsupported_setting, plan.recipe.members))
        if all(member.tune for member in plan.recipe.members):
            faults.append("a recipe with no frozen member")
        if faults:
            raise EntrepError(f"{plan.name}: sites cannot train with {faults[0]}. Try fast or adapters.")
        check_replaceable(out, holds_only_a_model)
        self._plan, self._out, self._labels = plan, out, labels
        self._graphs = [None if m.tune else frozen_image_graph(source, m) for source, m in plan.members]
        self._text = plan.text_graph()

    def _members(self, sites: Sites, tasks: dict[str, list[str]]) -> list[FederatedMember]:
        plan, folds, members = self._plan, self._plan.recipe.folds, []
        for number, ((source, member), graph) in enumerate(zip(plan.members, self._graphs, strict=True)):
            if graph:
                note(f"The sites encode their frames with {source.name}.")
                encoder = SharedEncoder.share(sites, str(number), graph)
                members.append(FederatedMember(encoder, [encoder] * folds))
            elif tasks:
                assert isinstance(source, Pretrained)
                members.append(train_adapters(sites, str(number), source, member, tasks, folds, plan.seed))
            else:
                raise EntrepError("Adapters need labelled frames of two classes. Use --recipe fast.")
        return members

    def _classes(self, kinds: set[tuple[str, ...]]) -> tuple[LabelSet, list[str], list[str], list[str]]:
        """Return the label set, and the regions, the types and the typed regions that some site has."""
        labels = self._labels or LabelSet.infer(region for region, _ in kinds if region)
        named = {(region and labels.resolve(region, "A site's labels"), kind) for region, kind in kinds}
        regions = [name for name in labels.names if name in dict(named)]
        types = sorted({kind for _, kind in named} & set(TYPES))
        typed = sorted({region for region, kind in named if region and kind})
        return labels, regions, types, typed if len(regions) > 1 and len(types) > 1 else []

    def _train(self, sites: Sites) -> None:
        plan, rosters = self._plan, sites.ask("roster")
        labels, regions, types, typed = self._classes({tuple(k) for site in rosters for k in site["kinds"]})
        size = sum(site["frames"] for site in rosters)
        views = training_views(size, plan.recipe.mirror, plan.recipe.camera_views)
        settings = {"ontology": plan.extension, "folds": plan.recipe.folds, "seed": plan.seed, "views": views}
        counts = sites.ask("begin", labels=labels.model_dump(), regions=regions, types=types, **settings)
        tasks = {task: names for task, names in (("region", regions), ("type", types)) if len(names) > 1}
        members = self._members(sites, tasks)
        first, classifiers, figures, class_counts = members[0].kept, {}, {}, {}
        for task, names in tasks.items():
            note(f"Fitting the {task} head.")
            total = np.sum([site[task] for site in counts], axis=0)
            classifiers[task], figures[task] = classes.fit_classifier(sites, task, names, total, members)
            by_class = zip(names, total.sum(axis=0).tolist(), strict=True)
            class_counts[task] = {name: FrameCount(frames=count) for name, count in by_class}

        note("Fitting the findings and the vectors.")
        known = [label for label in labels.classes if label.name in regions]
        predicted = known if "region" in tasks else []
        frames = DescribedFrames.without_frames(predicted, tasks.get("type", ()), typed)
        calibrated = all(head.temperature for head in classifiers.values())
        concepts, findings = classes.fit_concepts(sites, plan.parser, frames, members[0], calibrated)
        limits = tuple(np.min([site["limits"] for site in rosters], axis=0).tolist())
        heads = Heads(first.graph.info.width, limits, classifiers.get("region"), classifiers.get("type"))
        sizes = np.sum([site["frames"] for site in counts], axis=0)
        folds = np.flatnonzero((sizes > 0) & (sizes < size)).tolist()
        as_taken = pca_by_fold(sites, first.name, False, folds, MAX_DIMENSIONS)
        novelty, domain = fit_detectors(sites, first, as_taken)
        heads = replace(
            vectors.with_image(sites, first, as_taken, heads),
            typed_regions=tuple(typed),
            text=vectors.fit_text(sites, as_taken[NO_FOLD], plan.recipe.folds, self._text),
            novelty=novelty,
            domain=domain,
            findings=findings,
            concepts=concepts,
            vocabulary=sorted(folded_words(text for label in labels.classes for text in wordings_of(label))),
            descriptions=[*map(wordings_of, known)],
        )
        plan.write(
            self._out,
            [member.kept.graph for member in members],
            self._text if heads.text else None,
            heads,
            {"folds": plan.recipe.folds, "sites": len(rosters)},
            labels=labels,
            frames=size,
            synthetic=any(site["synthetic"] for site in rosters),
            validation={task: metrics for task, metrics in figures.items() if metrics},
            training=TrainingFacts(classes=class_counts),
        )

    def train(self, sites: Sites) -> None:
        with one_blas_thread():
            self._train(sites)
