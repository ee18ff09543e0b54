import sys

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import NAME, PATIENT_ID, RATE, difference, exam, write_dicom, write_video
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from pydicom import uid

from entrep.core.errors import UnreadableFile
from entrep.data.phantoms.frames import Case, draw
from entrep.imaging.decode import read_frame
from entrep.imaging.field_of_view import mask_to_field_of_view
from entrep.imaging.formats import is_media, open_media, read_picture
from entrep.imaging.keyframes import keyframes
from entrep.imaging.playback import write_playable
from entrep.imaging.quality import DEFAULT_LIMITS
from entrep.imaging.sequence import pictures_at

EAR, CORDS = (draw(Case(region, 1), size=(160, 120)) for region in ("ear-left", "vc-open"))


def kept(path):
    with open_media(path) as media:
        return list(keyframes(media.sequence, DEFAULT_LIMITS))


def check_exam(path):
    ear, cords = kept(path)
    assert difference(ear.picture, EAR) < 5 and difference(cords.picture, CORDS) < 5
    assert 0 <= ear.time < 2 and 3 <= cords.time < 5
    assert [*ear.spans[0], *cords.spans[0]] == pytest.approx([0, 2, 3, 5], abs=0.25)
    for key in (ear, cords):
        assert difference(read_picture(path, key.time), key.picture) == 0


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "libx264"),
        ("A.AVI", "mpeg4"),
        ("b.avi", "libx264"),
        ("a.mkv", "libx264"),
        ("a.mov", "libx264"),
    ],
)
def test_a_video_gives_one_frame_a_scene_and_no_black_one(tmp_path, name, codec):
    check_exam(write_video(tmp_path / name, exam(EAR, CORDS), codec))


@pytest.mark.parametrize(
    ("degrees", "mirrored"), [(90, False), (180, False), (-90, False), (0, True), (90, True)]
)
def test_a_turned_or_mirrored_video_is_set_upright(tmp_path, degrees, mirrored):
    stored = (ImageOps.mirror(EAR) if mirrored else EAR).rotate(-degrees, expand=True)
    path = write_video(tmp_path / "a.mov", [stored] * 3, rotation=degrees, mirrored=mirrored)
    assert difference(read_picture(path), EAR) < 4 < difference(ImageOps.mirror(EAR), EAR)


def test_interlacing_is_undone_even_where_it_is_not_flagged(tmp_path):
    woven = np.array(EAR)
    woven[1::2] = np.roll(woven, 12, axis=1)[1::2]
    picture = read_picture(write_video(tmp_path / "a.mkv", [Image.fromarray(woven)] * 3))
    rows = np.asarray(picture.convert("L"), int)
    assert np.abs(np.diff(rows, axis=0)).mean() < 4
    assert difference(picture, EAR) < difference(Image.fromarray(woven), EAR)


def test_pixels_that_are_not_square_are_made_so(tmp_path):
    assert (
        read_picture(write_video(tmp_path / "a.mp4", [EAR.resize((80, 120))] * 3, aspect=2)).size == EAR.size
    )


def test_the_sharpest_frame_is_kept_and_a_view_that_comes_back_only_once(tmp_path):
    soft = EAR.filter(ImageFilter.GaussianBlur(0.8))
    pictures = [soft] * RATE + [EAR] * 4 + [soft] * 6 + [CORDS] * RATE + [EAR] * RATE
    ear, cords = kept(write_video(tmp_path / "a.mp4", pictures))
    assert 1 <= ear.time < 1.4
    assert (ear.spans, cords.spans) == ([(0, 2), (3, 4)], [(2, 3)])


@pytest.mark.parametrize("name", ["a.mp4", "a.avi"])
def test_the_copy_for_browsers_shows_the_same_moments(tmp_path, name):
    with open_media(write_video(tmp_path / name, exam(EAR, CORDS))) as media:
        write_playable(media.sequence, tmp_path / "copy.mp4")
    assert difference(read_picture(tmp_path / "copy.mp4", 3), CORDS) < 6
    assert difference(read_picture(tmp_path / "copy.mp4", 1.9), EAR) < 6


def test_a_playlist_cannot_pass_for_a_video(tmp_path):
    write_video(tmp_path / "other.mp4", [EAR] * 3)
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(UnreadableFile, match="not a video"):
        kept(tmp_path / "a.mp4")


@pytest.mark.parametrize("coding", ["raw", "ybr", "jpeg", "jpeg-ls"])
def test_a_dicom_still_gives_its_pixels_and_its_tags(tmp_path, coding):
    if coding == "jpeg-ls" and sys.version_info >= (3, 14):
        pytest.skip("pyjpegls has no wheel for this Python.")
    path = write_dicom(tmp_path / "IM000001", [EAR], coding, Laterality="L")
    with open_media(path) as media:
        assert media.tags == {
            "group": PATIENT_ID,
            "side": "left",
            "date": "2024-01-31",
            "device": "Test Scope",
        }
    assert is_media(path) and difference(read_frame(path), EAR) < 3


@pytest.mark.parametrize("coding", ["raw", "jpeg", "h264", "mpeg2"])
def test_a_dicom_video_reads_as_any_video(tmp_path, coding):
    check_exam(write_dicom(tmp_path / "a.dcm", exam(EAR, CORDS), coding))


@pytest.mark.parametrize("coding", ["ybr", "jpeg", "h264"])
def test_the_copy_of_a_dicom_file_has_its_pictures_and_no_patient(tmp_path, coding):
    path = write_dicom(tmp_path / "a.dcm", [EAR, CORDS], coding, InstitutionName="Placeholder Clinic")
    with open_media(path) as media, (tmp_path / "copy.dcm").open("wb") as copy:
        media.dicom.write_pictures_only(copy)
    content = (tmp_path / "copy.dcm").read_bytes()
    assert [
        word for word in (NAME.partition("^")[0], PATIENT_ID, "20240131") if word.encode() in content
    ] == []
    assert difference(read_picture(tmp_path / "copy.dcm", 0.1), read_picture(path, 0.1)) == 0


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"SOPClassUID": uid.CTImageStorage}, r"another kind than endoscopy \(CT Image Storage\)"),
        ({"Rows": 60000, "Columns": 60000}, "the limit is"),
        ({"NumberOfFrames": 10**9}, "the limit is"),
        ({"Rows": 500}, "truncated or damaged DICOM"),
    ],
)
def test_dicom_that_cannot_be_used_is_refused_with_its_cause(tmp_path, tags, cause):
    with pytest.raises(UnreadableFile, match=cause):
        read_picture(write_dicom(tmp_path / "a.dcm", [EAR], **tags))


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    videos = [write_video(folder / name, [EAR, CORDS] * 2) for name in ("a.mp4", "a.mkv", "a.avi")]
    return [*videos, *(write_dicom(folder / f"{c}.dcm", [EAR, CORDS], c) for c in ("jpeg", "h264"))]


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(
    st.integers(0, 4),
    st.floats(0, 1),
    st.lists(st.tuples(st.integers(0, 900), st.integers(0, 255)), max_size=6),
)
def test_a_damaged_file_gives_frames_or_one_clear_error(samples, which, share, flips):
    content = bytearray(samples[which].read_bytes())
    for at, value in flips:
        content[at] = value
    path = samples[which].with_stem("damaged")
    path.write_bytes(content if flips else content[: int(share * len(content))])
    try:
        with open_media(path) as media:
            pictures = (
                [key.picture for key in keyframes(media.sequence, DEFAULT_LIMITS)]
                if media.sequence
                else [media.still]
            )
    except UnreadableFile as error:
        assert error.path == path and "\n" not in error.cause
    else:
        assert all(picture.mode == "RGB" for picture in pictures)


def test_text_outside_the_field_of_view_is_gone_even_in_its_corners():
    clean = draw(Case("throat", 1), size=(640, 480))
    marked = clean.copy()
    for at in ((4, 4), (88, 8), (500, 420)):
        ImageDraw.Draw(marked).text(
            at, "NGUYEN VAN A\n1970-01-01\nID 12345", (0, 0, 255), font_size=13, spacing=1
        )

    def ink(picture):
        pixels = np.asarray(picture, int)
        return (pixels[..., 2] - pixels[..., 0] > 60).sum()

    field = mask_to_field_of_view(marked)
    assert ink(marked) > 1000 and ink(field) == 0
    assert np.asarray(field).sum() > 0.98 * np.asarray(clean).sum()


def test_a_palettes_dither_and_bands_are_smoothed_and_a_grey_palette_left_alone(tmp_path):
    dithered = EAR.convert("P", dither=Image.Dither.FLOYDSTEINBERG)
    dithered.save(tmp_path / "a.png")
    assert difference(read_frame(tmp_path / "a.png"), EAR) < 0.7 * difference(dithered.convert("RGB"), EAR)
    smooth = EAR.filter(ImageFilter.GaussianBlur(3)).resize((640, 480))
    (banded := smooth.quantize(256, dither=Image.Dither.NONE)).save(tmp_path / "c.png")
    assert difference(read_frame(tmp_path / "c.png"), smooth) < 0.95 * difference(
        banded.convert("RGB"), smooth
    )
    EAR.convert("L").convert("P").save(tmp_path / "b.png")
    assert difference(read_frame(tmp_path / "b.png"), EAR.convert("L").convert("RGB")) == 0


def drifting(count, size=(160, 120)):
    """No two of these are alike."""
    return [EAR.resize(size).rotate(3 * number) for number in range(count)]


def test_skimming_leaves_out_frames_but_changes_none(tmp_path):
    with open_media(write_video(tmp_path / "a.mp4", drifting(30), b_frames=3)) as media:
        whole = {round(frame.time * RATE): frame.picture() for frame in media.sequence.timed_frames()}
        frames = media.sequence.skim(lambda time: round(time * RATE) in (1, 7))
        skimmed = {round(frame.time * RATE): frame.picture() for frame in frames}
        assert [*pictures_at(media.sequence, [0.1, 0.7, 2.05, 9])] == [whole[1], whole[7], whole[21]]
    assert {1, 7} <= skimmed.keys() and len(skimmed) < 22
    assert skimmed == {number: whole[number] for number in skimmed}


def test_a_scene_starts_at_its_sample_also_where_that_could_be_skipped(tmp_path):
    pictures = [EAR] * 13 + [CORDS] * 12
    ear, cords = kept(write_video(tmp_path / "a.mp4", pictures, b_frames=3))
    assert (ear.spans, cords.spans) == ([(0, 1.3)], [(1.3, 2.5)])


def test_skimming_a_damaged_video_reports_it_and_reads_on(tmp_path):
    path = write_video(tmp_path / "a.mp4", drifting(48), b_frames=3)
    with av.open(str(path)) as container:
        position = [packet.pos for packet in container.demux()][20]
    content = path.read_bytes()
    path.write_bytes(content[:position] + b"\xff" * 4 + content[position + 4 :])
    with open_media(path) as media:
        skimmed = [frame.time for frame in media.sequence.skim(lambda _: True)]
        assert media.notes == ["parts of the video are damaged. The rest was added."]
        assert skimmed == [frame.time for frame in media.sequence.timed_frames()] and len(skimmed) == 47


def test_a_large_frame_is_reduced_upright_unless_it_is_interlaced(tmp_path):
    woven = np.array(large := EAR.resize((650, 480)))
    woven[1::2] = np.roll(woven, 48, axis=1)[1::2]
    with open_media(write_video(tmp_path / "a.mov", [large, Image.fromarray(woven)], rotation=90)) as media:
        plain, interlaced = media.sequence.timed_frames()
        assert difference(plain.reduced(240), plain.picture().reduce(2)) < 2
        assert interlaced.reduced(240) is None
