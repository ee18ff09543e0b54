"""The model card (Mitchell and others, 2019): a manifest, as Markdown for people to read."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING

from entrep.core.progress import printable
from entrep.model.training_facts import HELD_OUT_DEVICE, FrameCount, LossCurve, Origin, TrainingFacts

if TYPE_CHECKING:
    from entrep.model.manifest import Manifest

_FEW_GROUPS = 5
# The manifest's other figures are settings, or trials of them.
_FIGURES = {
    "accuracy": ("Accuracy", ".1%"),
    "calibration_error": ("Expected calibration error", ".3f"),
    "mrr": ("Mean reciprocal rank of a frame's partner", ".1%"),
    "cosine": ("Cosine of a frame with its description", ".3f"),
}
# Markup, table cells, HTML and formulas, and the signs by which a viewer would make a link.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.", re.IGNORECASE)


def _text(name: object) -> str:
    """Users' names for classes, devices and weights stay text."""
    return _MARKUP.sub(r"\\\g<0>", printable(name))


def _names(names: Iterable[str]) -> str:
    return ", ".join(map(_text, names))


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["| " + " | ".join(map(_text, row)) + " |" for row in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def _counts(heading: str, counts: Mapping[str, FrameCount]) -> str:
    width = 3 if any(count.groups for count in counts.values()) else 2
    rows = [(name, count.frames, count.groups)[:width] for name, count in counts.items()]
    return _table((heading, "Frames", "Groups")[:width], rows)


def _summary(manifest: "Manifest") -> Iterator[str]:
    recipe = manifest.recipe
    if "taught_from" in recipe:
        made = f"It is the model {_text(recipe['taught_from'])}, with heads refitted on a library's labels."
    elif "base" in recipe:
        made = "It is a base model: pretrained encoders, with no real frame and nobody's labels."
    elif "zero_shot" in recipe:
        made = "It is zero-shot: built from pretrained weights and the classes' prompts, with no frames."
    elif "teacher" in recipe:
        made = f"It was distilled from the model {_text(recipe['teacher'])}."
    elif "sites" in recipe:
        made = f"It was trained by a federation. Sites: {recipe['sites']}."
    else:
        made = "The manifest holds its whole recipe."
    yield f"A model for endoscopy frames, written by {_text(manifest.written_by)}. {made}"
    if manifest.synthetic:
        yield "**It learnt from synthetic frames. Its figures say nothing about real ones.**"


def _data(manifest: "Manifest", facts: TrainingFacts) -> Iterator[str]:
    if not manifest.frames:
        return
    rows = {
        "Frames": manifest.frames,
        "Groups, such as patients or videos": facts.groups,
        "Frames with a description": facts.described,
        "Synthetic": "yes, some or all" if manifest.synthetic else "no",
    }
    yield _table(("Training data", ""), [row for row in rows.items() if row[1] is not None])
    for head, counts in facts.classes.items():
        yield _counts(head.capitalize(), counts)
    if facts.teacher_weights:
        yield "These are the frames that the student was given. Its teacher's card has the teacher's."


def _devices(manifest: "Manifest", facts: TrainingFacts) -> Iterator[str]:
    if facts.devices:
        yield _counts("Device", facts.devices)
    elif manifest.frames:
        yield "Sites do not send them." if "sites" in manifest.recipe else "The data names none."


def _validation(manifest: "Manifest") -> Iterator[str]:
    rows, by_device = [], []
    for head, figures in manifest.validation.items():
        if head.startswith(HELD_OUT_DEVICE):
            shares = (f"{figures[name]:.1%}" for name in ("accuracy", "organ_accuracy"))
            by_device.append((head.removeprefix(HELD_OUT_DEVICE), f"{figures['frames']:.0f}", *shares))
        else:
            known = ((*_FIGURES[name], value) for name, value in figures.items() if name in _FIGURES)
            rows += [(head, title, format(value, style)) for title, style, value in known]
    if not rows:
        yield "None. Run `entrep evaluate` on labelled frames that the model has not seen."
    elif "taught_from" in manifest.recipe:
        yield "On the library's labelled frames, each with its patient held out. Others may do worse."
    elif "teacher" in manifest.recipe:
        yield "On groups that the student never saw. Its teacher may have, so these can be optimistic."
    else:
        yield (
            f"By cross-validation over groups, in {manifest.recipe.get('folds', 'several')} folds. The same "
            "folds chose the heads' settings, so these are slightly optimistic."
        )
    if rows:
        yield _table(("Head", "Figure", "Value"), rows)
    if by_device:
        yield "The frozen encoders' region head, fitted without each device and scored on it:"
        yield _table(("Device left out", "Frames", "Region accuracy", "Organ accuracy"), by_device)


def _loss_table(runs: Sequence[LossCurve]) -> str:
    headings = [f"{run.run}, {'held-out' if run.held_out else 'training'} loss" for run in runs]
    columns = [
        [f"{loss:.3f}" + " (kept)" * (epoch == run.kept_epoch) for epoch, loss in enumerate(run.losses, 1)]
        for run in runs
    ]
    rows = [(epoch, *cells) for epoch, cells in enumerate(zip_longest(*columns, fillvalue=""), 1)]
    return _table(("Epoch", *headings), rows)


def _curves(manifest: "Manifest", facts: TrainingFacts) -> Iterator[str]:
    if facts.learning_curves:
        yield (
            "Held-out accuracy of the frozen encoders' linear heads alone, fitted on a share of each fold's "
            "training groups. Groups and frames are means over the folds. If the last step still gains, "
            "more labelled groups should help."
        )
    for head, points in facts.learning_curves.items():
        rows = [
            (f"{p.groups / points[-1].groups:.0%}", f"{p.groups:.0f}", f"{p.frames:.0f}", f"{p.accuracy:.1%}")
            for p in points
        ]
        yield _table(("Share of groups", "Groups", "Frames", f"{head.capitalize()} accuracy"), rows)
    for member in facts.losses:
        yield f"Fine-tuning {_text(member.encoder)}:"
        yield _loss_table(member.runs)
    if manifest.frames and not (facts.learning_curves or facts.losses):
        yield "Sites do not send them." if "sites" in manifest.recipe else "None: too few labelled groups."


def _weights(manifest: "Manifest", facts: TrainingFacts) -> list[tuple[str, Origin]]:
    uses = [("Image encoder", info.origin) for info in manifest.image_encoders]
    uses += [("Text encoder", manifest.text_encoder)] if manifest.text_encoder else []
    return uses + [("Teacher's encoder", origin) for origin in facts.teacher_weights]


def _limits(manifest: "Manifest", facts: TrainingFacts) -> Iterator[str]:
    yield "It is for search and research. It is not a medical device, and its answers are no diagnosis."
    if not manifest.frames:
        yield "It orders frames roughly, by organ and by likeness. It names no class and describes nothing."
        return
    yield "It knows only the classes and findings of its training data. Other pictures may pass unflagged."
    yield "Another camera or hospital can mislead it. Score it there with `entrep evaluate` before use."
    yield from map(_text, facts.warnings)
    if len(facts.devices) == 1:
        yield "The data names one device, so nothing here shows how it does on another."
    if facts.ungrouped:
        yield (
            f"Frames that name no group: {facts.ungrouped}. If some show the same patient, they may lie in "
            "different folds, and the figures are then too high."
        )
    if facts.described or facts.teacher_weights:
        yield "It keeps training descriptions, for `entrep describe`. Consider that before you share it."
    counts = [pair for by_class in facts.classes.values() for pair in by_class.items()]
    if few := [name for name, count in counts if count.groups and count.groups < _FEW_GROUPS]:
        yield f"Seen in fewer than {_FEW_GROUPS} groups: {_names(few)}."
    regions = facts.classes.get("region")
    if regions and (unseen := [name for name in manifest.labels.names if name not in regions]):
        yield f"In the label set, but with no frames here: {_names(unseen)}."


def _licences(manifest: "Manifest", facts: TrainingFacts) -> Iterator[str]:
    rows = [
        (use, origin.name, origin.revision or "not recorded", origin.licence or "not stated")
        for use, origin in _weights(manifest, facts)
    ]
    yield _table(("Use", "Weights", "Hub revision", "Licence"), dict.fromkeys(rows))
    yield (
        "The licences are those that the weights' own cards or the recipe state. The terms of the training "
        "data may bind this model too."
    )


def model_card(manifest: "Manifest") -> str:
    facts = manifest.training or TrainingFacts()
    sections = {
        "Data": _data(manifest, facts),
        "Devices": _devices(manifest, facts),
        "Validation": _validation(manifest),
        "Learning curves": _curves(manifest, facts),
        "Limits": ["\n".join(f"- {limit}" for limit in _limits(manifest, facts))],
        "Base weights": _licences(manifest, facts),
    }
    blocks = [f"# Model card: {manifest.fingerprint}", *_summary(manifest)]
    for title, section in sections.items():
        if paragraphs := [*section]:
            blocks += [f"## {title}", *paragraphs]
    return "\n\n".join(blocks) + "\n"
