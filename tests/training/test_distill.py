import numpy as np
import pytest

import entrep
from entrep.data.scan import scan_dataset
from entrep.training import distill as distilling
from entrep.training.pretrained import locate


def test_a_student_takes_after_its_teacher_and_makes_a_library(model, phantoms, frames, tiny, tmp_path):
    student = entrep.distill(
        model, phantoms / "train", tmp_path / "s", unlabelled=frames[:4], encoder=tiny / "dinov2", epochs=25
    )
    pairs = zip(student.classify(frames[4:]), model.classify(frames[4:]), strict=True)
    # Always naming one organ would agree a third of the time.
    assert sum(own.organ == taught.organ for own, taught in pairs) >= 18
    assert student.embed_text("tai").tolist() == model.embed_text("tai").tolist()
    with entrep.Library.open(tmp_path / "library", model=student) as library:
        library.add(frames)
        assert library.search("vocal cords", k=1)[0].region.startswith("vc-")


def test_a_student_does_not_replace_its_teacher(model_folder, phantoms):
    with pytest.raises(entrep.EntrepError, match="in another folder"):
        entrep.distill(model_folder, phantoms / "train", model_folder)


def test_another_held_out_split_is_another_student(phantoms, tiny, monkeypatch):
    keys, scanned = set(), scan_dataset(entrep.read_dataset(phantoms / "test"))
    monkeypatch.setattr(distilling, "tuned_graph", lambda key, *_: keys.add(key) or ())
    for held in (np.arange(28) < 4, np.arange(28) > 23):
        distilling._student(locate(tiny / "test_resnet"), distilling.STUDENT, scanned, {}, held, 0)
    assert len(keys) == 2
