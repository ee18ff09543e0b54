import struct
import zipfile

import pytest

from entrep import EntrepError
from entrep.core.files import find_frames, read_bytes


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def declare_sizes(path, size):
    head, *entries = path.read_bytes().split(b"PK\x01\x02")
    path.write_bytes(
        b"PK\x01\x02".join([head, *(e[:20] + struct.pack("<I", size) + e[24:] for e in entries)])
    )
    return path


def test_frames_are_read_through_a_zip_without_its_clutter(tmp_path):
    path = zipped(tmp_path / "a.zip", {"x\\tai.PNG": b"1", "__MACOSX/x/._tai.PNG": b"2", "x/.b.png": b"3"})
    assert find_frames(path) == find_frames(path / "x") == [path / "x/tai.PNG"]
    assert read_bytes(path / "x/tai.PNG") == b"1"


def test_a_zip_past_the_limit_is_refused_from_its_directory(tmp_path):
    path = declare_sizes(zipped(tmp_path / "a.zip", {f"{n}.png": b"" for n in range(8)}), 3 * 2**30)
    with pytest.raises(EntrepError, match=r"a\.zip: would unpack to 24,576 MiB; the limit is 20,480"):
        find_frames(path)


@pytest.mark.parametrize(("size", "message"), [(2**30, "the limit is 256 MiB"), (10, "damaged")])
def test_a_member_that_is_too_large_or_lies_is_refused(tmp_path, size, message):
    path = declare_sizes(zipped(tmp_path / "a.zip", {"a.png": bytes(10**6)}), size)
    with pytest.raises(EntrepError, match=message):
        read_bytes(path / "a.png")


def test_a_zip_that_points_outside_is_refused(tmp_path):
    with pytest.raises(EntrepError, match="points outside"):
        find_frames(zipped(tmp_path / "a.zip", {"../a.png": b""}))


def test_a_loop_of_links_is_walked_once(lay):
    root = lay({"a/1.png": None})
    (root / "a/again").symlink_to(root)
    assert find_frames(root) == [root / "a/1.png"]
