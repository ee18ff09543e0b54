"""Write the library's model, with what it has learnt, as a model folder for another PC."""

from dataclasses import replace
from pathlib import Path

from entrep.core.errors import EntrepError
from entrep.data.dataset import SYNTHETIC_DEVICE
from entrep.library.feedback.progress import teaching_progress
from entrep.library.query.snapshot import LibrarySnapshot
from entrep.library.storage.lessons import lesson_frames
from entrep.model.manifest import HEADS, ONTOLOGY, write_model
from entrep.model.training_facts import FrameCount, TrainingFacts


def save_model(snapshot: LibrarySnapshot, out: Path) -> Path:
    """It holds no frame and no ID. A word that only one patient's records use is left out, as in training."""
    store, engine, manifest = snapshot.store, snapshot.engine, snapshot.engine.manifest
    if not (lesson := store.settings()["lesson"]) or not (frames := lesson_frames(store, lesson)):
        raise EntrepError(
            "The model has not learnt from this library's labels yet, so there is nothing new to save."
        )
    if out.resolve().is_relative_to(store.folder.resolve()):
        raise EntrepError(f"{out}: lies inside the library. Choose a place outside it.")
    files = {name: engine.content(name) for name in manifest.files}
    files[HEADS] = replace(engine.heads, base=False).to_bytes()
    # Its findings may be concepts of the library's own ontology.
    if (own := store.folder / ONTOLOGY).is_file() and ONTOLOGY not in files:
        files[ONTOLOGY] = own.read_bytes()
    progress, validation, counts = teaching_progress(snapshot), {}, {}
    for head, classes in (("region", progress.regions), ("type", progress.types)):
        if held_out := sum(own.held_out for own in classes):
            validation[head] = {"accuracy": sum(own.right for own in classes) / held_out}
        if named := {own.name: FrameCount(frames=own.labelled) for own in classes if own.labelled}:
            counts[head] = named
    earlier = manifest.training or TrainingFacts()
    write_model(
        out,
        files,
        labels=manifest.labels,
        image_encoders=manifest.image_encoders,
        text_encoder=manifest.text_encoder,
        recipe=manifest.recipe | {"taught_from": manifest.fingerprint},
        frames=frames,
        synthetic=manifest.synthetic or SYNTHETIC_DEVICE in snapshot.columns["device"].distinct(),
        validation=validation,
        training=TrainingFacts(classes=counts, teacher_weights=earlier.teacher_weights),
    )
    return out
