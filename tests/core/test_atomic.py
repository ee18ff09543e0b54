import errno

import pytest

from entrep import EntrepError
from entrep.core.atomic import atomic_file, atomic_folder


def test_a_full_disk_keeps_the_old_file(tmp_path):
    target = tmp_path / "cls.zip"
    target.write_text("old")
    with (
        pytest.raises(EntrepError, match=r"cls\.zip: cannot write: no space"),
        atomic_file(target) as partial,
    ):
        partial.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("cls.zip", "old")]


def test_an_interrupt_keeps_the_old_folder(lay):
    root = lay({"model/a": "old"})
    with pytest.raises(KeyboardInterrupt), atomic_folder(root / "model", lambda _: True) as partial:
        (partial / "a").write_text("new")
        raise KeyboardInterrupt
    assert [path.name for path in root.iterdir()] == ["model"]
    assert (root / "model/a").read_text() == "old"


def test_a_folder_is_replaced_whole(lay):
    root = lay({"model/a": "old"})
    with atomic_folder(root / "model", lambda _: True) as partial:
        (partial / "b").write_text("new")
    assert sorted(path.name for path in root.rglob("*")) == ["b", "model"]


def test_a_folder_with_other_files_is_not_replaced(lay):
    with pytest.raises(EntrepError, match="already holds"), atomic_folder(lay({"thesis.txt": "mine"})):
        pytest.fail("the block ran")
