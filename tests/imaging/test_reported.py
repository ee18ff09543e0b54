"""Files like those in other tools' bug reports."""

import io
import struct
import threading
from fractions import Fraction

import av
import numpy as np
import pydicom
import pytest
from media import PATIENT_ID, RATE, difference, write_dicom, write_video
from PIL import Image, ImageCms
from pydicom import uid
from pydicom.encaps import encapsulate
from tiny_model import TINY_MODEL

from entrep.core.errors import UnreadableFile
from entrep.data.phantoms.frames import Case, draw
from entrep.imaging import decode
from entrep.imaging.decode import read_frame
from entrep.imaging.formats import is_media, open_media, read_picture
from entrep.imaging.keyframes import keyframes
from entrep.imaging.playback import write_playable
from entrep.imaging.quality import DEFAULT_LIMITS
from entrep.library.ingest.encode import encode_file
from entrep.model.engine import Engine

EAR, CORDS, NOSE = (draw(Case(r, 1), size=(160, 120)) for r in ("ear-left", "vc-open", "nose-left"))
EXAM = [EAR] * RATE + [CORDS] * RATE


def tags_of(path):
    with open_media(path) as media:
        return media.tags


def notes_of(path):
    with open_media(path) as media:
        return media.notes


def check_exam(path):
    with open_media(path) as media:
        ear, cords = keyframes(media.sequence, DEFAULT_LIMITS)
    assert is_media(path) and difference(ear.picture, EAR) < 6 and difference(cords.picture, CORDS) < 6
    assert [*ear.spans[0], *cords.spans[0]] == pytest.approx([0, 1, 1, 2], abs=0.25)
    assert difference(read_picture(path, cords.time), cords.picture) == 0


def saved(image, kind, **settings):
    content = io.BytesIO()
    image.save(content, kind, **settings)
    return content.getvalue()


def recode(path, syntax, colours, content):
    data = pydicom.dcmread(path)
    data.file_meta.TransferSyntaxUID, data.PhotometricInterpretation = syntax, colours
    data.PixelData = encapsulate([content])
    data.save_as(path)
    return path


def lossless_jpeg(pixels):
    """ITU-T T.81's process 14 with the first predictor. Each size of difference has a code of four bits."""
    values = pixels.astype(int)
    predicted = np.roll(values, 1, axis=1)
    predicted[1:, 0], predicted[0, 0] = values[:-1, 0], 128
    bits = ""
    for step in (values - predicted).ravel().tolist():
        size = abs(step).bit_length()
        bits += f"{size:04b}" + (f"{step if step > 0 else step + 2**size - 1:0{size}b}" if size else "")
    bits += "1" * (-len(bits) % 8)
    scan = int(bits, 2).to_bytes(len(bits) // 8).replace(b"\xff", b"\xff\0")
    segments = {
        0xFFC3: struct.pack(">BHH", 8, *pixels.shape[:2]) + bytes([3, 1, 17, 0, 2, 17, 0, 3, 17, 0]),
        0xFFC4: bytes([0, 0, 0, 0, 9, *[0] * 12, *range(9)]),
        0xFFDA: bytes([3, 1, 0, 2, 0, 3, 0, 1, 0, 0]),
    }
    header = b"".join(struct.pack(">HH", marker, len(body) + 2) + body for marker, body in segments.items())
    return b"\xff\xd8" + header + scan + b"\xff\xd9"


@pytest.mark.parametrize(("colours", "mode"), [("RGB", "RGB"), ("YBR_FULL", "YCbCr")])
def test_lossless_dicom_has_the_right_colours(tmp_path, colours, mode):
    content = lossless_jpeg(np.asarray(EAR.convert(mode)))
    path = recode(write_dicom(tmp_path / "a.dcm", [EAR]), uid.JPEGLosslessSV1, colours, content)
    assert difference(read_frame(path), EAR) < 1


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize(("colours", "mode"), [("RGB", "RGB"), ("YBR_RCT", "RGB"), ("YBR_FULL", "YCbCr")])
def test_jpeg_2000_is_read_with_or_without_a_jp2_wrapper(tmp_path, wrapped, colours, mode):
    content = saved(EAR.convert(mode), "JPEG2000", no_jp2=not wrapped, mct=int(colours == "YBR_RCT"))
    path = recode(write_dicom(tmp_path / "a.dcm", [EAR]), uid.JPEG2000Lossless, colours, content)
    assert difference(read_frame(path), EAR) < 1


@pytest.mark.parametrize(
    ("coding", "keeps_header"), [("raw", False), ("ybr", False), ("raw", True), ("jpeg", True)]
)
def test_dicom_without_preamble_or_suffix_is_read(tmp_path, coding, keeps_header):
    path = write_dicom(tmp_path / "IM000001", [EAR], coding)
    content = path.read_bytes()
    path.write_bytes(content[132 if keeps_header else 144 + int.from_bytes(content[140:144], "little") :])
    assert is_media(path) and difference(read_frame(path), EAR) < 3
    with open_media(path) as media, (tmp_path / "copy.dcm").open("wb") as copy:
        assert media.tags["group"] == PATIENT_ID
        media.dicom.write_pictures_only(copy)
    assert difference(read_frame(tmp_path / "copy.dcm"), EAR) < 3


def test_dicom_is_found_under_any_suffix(tmp_path):
    (tmp_path / "notes.img").write_text("1.2.840.10008.1.2")
    assert is_media(write_dicom(tmp_path / "ES.img", [EAR])) and not is_media(tmp_path / "notes.img")


@pytest.mark.parametrize(
    ("codes", "side"),
    [(["7771000"], "left"), (["G-A100"], "right"), (["51440002"], None), (["7771000", "24028007"], None)],
)
def test_a_coded_side_is_read(tmp_path, codes, side):
    site = pydicom.Dataset()
    site.AnatomicRegionModifierSequence = [pydicom.Dataset() for _ in codes]
    for item, code in zip(site.AnatomicRegionModifierSequence, codes, strict=True):
        item.CodeValue = code
    assert tags_of(write_dicom(tmp_path / "a.dcm", [EAR], AnatomicRegionSequence=[site])).get("side") == side


@pytest.mark.parametrize("moment", ["20240201", "202402010640", "20240201064000.25+0700"])
def test_the_moment_of_acquisition_overrules_the_studys_date(tmp_path, moment):
    assert tags_of(write_dicom(tmp_path / "a.dcm", [EAR], AcquisitionDateTime=moment))["date"] == "2024-02-01"


def test_dicom_that_names_no_patient_gives_its_study_instead(tmp_path):
    tags = tags_of(write_dicom(tmp_path / "a.dcm", [EAR], PatientID="", StudyInstanceUID="1.2.3"))
    assert "group" not in tags and tags["study"].startswith("study-")


@pytest.mark.parametrize(("coding", "frames"), [("raw", 1), ("jpeg", 2), ("h264", 2)])
def test_dicom_pixels_that_are_not_square_are_made_so(tmp_path, coding, frames):
    path = write_dicom(tmp_path / "a.dcm", [EAR.resize((80, 120))] * frames, coding, PixelAspectRatio=[1, 2])
    assert difference(read_picture(path), EAR) < 5


def heic(picture):
    """No HEIC encoder is installed, so one HEVC frame is put in the boxes of ISO/IEC 23008-12."""

    def box(kind, *parts):
        return struct.pack(">I", 8 + sum(map(len, parts))) + kind + b"".join(parts)

    movie = io.BytesIO()
    with av.open(movie, "w", "mp4") as out:
        stream = out.add_stream("libx265", RATE, {"x265-params": "log-level=none:pools=none:qp=10"})
        stream.width, stream.height = picture.size
        out.mux([*stream.encode(av.VideoFrame.from_image(picture)), *stream.encode(None)])
    with av.open(io.BytesIO(movie.getvalue())) as video:
        settings, coded = video.streams.video[0].codec_context.extradata, bytes(next(video.demux()))
    start, version = box(b"ftyp", b"heic", bytes(4), b"mif1heic"), bytes(4)
    properties = box(b"hvcC", settings), box(b"ispe", version, struct.pack(">II", *picture.size))
    meta = (
        box(b"hdlr", bytes(8), b"pict", bytes(13)),
        box(b"pitm", version, b"\0\1"),
        box(b"iloc", version, struct.pack(">HHHHHII", 0x4400, 1, 1, 0, 1, len(start) + 8, len(coded))),
        box(b"iinf", version, b"\0\1", box(b"infe", b"\2\0\0\0\0\1\0\0hvc1\0")),
        box(b"iprp", box(b"ipco", *properties), box(b"ipma", version, b"\0\0\0\1\0\1\2\x81\2")),
    )
    return start + box(b"mdat", coded) + box(b"meta", version, *meta)


@pytest.mark.parametrize("kind", ["HEIC", "AVIF", "GIF"])
def test_heic_avif_and_gif_are_frames(tmp_path, kind):
    (path := tmp_path / f"a.{kind}").write_bytes(heic(EAR) if kind == "HEIC" else saved(EAR, kind))
    with open_media(path) as media:
        assert is_media(path) and difference(media.still, EAR) < 4


def test_an_animation_is_read_as_a_video(tmp_path):
    EAR.save(tmp_path / "a.gif", save_all=True, append_images=[CORDS], duration=1000)
    check_exam(tmp_path / "a.gif")


def test_an_icc_profile_is_applied(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    # In this colour space, red and blue have changed places.
    swapped = srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    Image.merge("RGB", EAR.split()[::-1]).save(tmp_path / "a.png", icc_profile=swapped)
    assert difference(read_frame(tmp_path / "a.png"), EAR) < 1


def test_a_damaged_icc_profile_costs_a_note_and_not_the_frame(tmp_path):
    EAR.save(path := tmp_path / "a.png", icc_profile=b"damaged")
    assert difference(read_picture(path), EAR) == 0 and "colours may be off" in notes_of(path)[0]


def test_every_page_of_a_tiff_is_kept_even_where_two_are_alike(tmp_path):
    pages = [EAR, EAR.rotate(1), NOSE.resize((200, 150))]
    EAR.save(path := tmp_path / "a.tif", save_all=True, append_images=pages[1:])
    encoded = encode_file(Engine(TINY_MODEL), path, threading.Event())
    assert encoded.notes == []
    for frame, page in zip(encoded.frames, pages, strict=True):
        assert difference(read_picture(path, frame.time), page) == 0


def test_where_one_frame_is_expected_a_note_says_that_pages_were_left_out(tmp_path, capsys):
    EAR.save(path := tmp_path / "a.tif", save_all=True, append_images=[CORDS, NOSE])
    assert difference(read_frame(path), EAR) == 0
    assert "a.tif: has 3 pages, and all but the first were left out" in capsys.readouterr().err


def test_a_preview_is_no_page(tmp_path):
    preview = EAR.reduce(4)
    preview.encoderinfo = {"tiffinfo": {254: 1}}
    for name in ("a.tif", "a.mpo"):
        EAR.save(tmp_path / name, save_all=True, append_images=[preview])
        with open_media(tmp_path / name) as media:
            assert media.still.size == EAR.size and media.notes == []


def test_too_many_pages_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(decode, "MAX_PAGES", 2)
    EAR.save(tmp_path / "a.tif", save_all=True, append_images=[CORDS, NOSE])
    with pytest.raises(UnreadableFile, match="more than 2 pages"):
        read_picture(tmp_path / "a.tif")


def write_streams(path, *recordings, start=0, tags=(), options=(), colours=()):
    """`start` is the first timestamp, in seconds."""
    muxing = {"movflags": "use_metadata_tags"} if tags else {}
    with av.open(str(path), "w", container_options=muxing) as out:
        out.metadata.update(tags)
        streams = [out.add_stream("libx264", RATE, {"crf": "12", **dict(options)}) for _ in recordings]
        for stream, pictures in zip(streams, recordings, strict=True):
            stream.width, stream.height = pictures[0].size
        for stream, pictures in zip(streams, recordings, strict=True):
            for number, picture in enumerate(pictures):
                frame = av.VideoFrame.from_image(picture).reformat(format="yuv420p", **dict(colours))
                frame.pts, frame.time_base = start * RATE + number, Fraction(1, RATE)
                out.mux(stream.encode(frame))
            out.mux(stream.encode(None))
    return path


@pytest.mark.parametrize("first", [[NOSE.reduce(2)] * len(EXAM), [NOSE.resize((320, 240))]])
def test_a_preview_or_a_cover_is_not_taken_for_the_examination(tmp_path, first):
    check_exam(path := write_streams(tmp_path / "a.mp4", first, EXAM))
    with open_media(path) as media:
        write_playable(media.sequence, tmp_path / "copy.mp4")
        assert media.notes == []
    check_exam(tmp_path / "copy.mp4")


def test_a_second_recording_in_one_file_is_noted(tmp_path):
    assert "several recordings" in notes_of(write_streams(tmp_path / "a.mp4", EXAM, EXAM))[0]


@pytest.mark.parametrize(
    ("suffix", "container"),
    [("ts", "mpegts"), ("m2ts", "mpegts"), ("m2t", "mpegts"), ("vob", "vob"), ("3gp", "3gp")],
)
def test_what_camcorders_and_phones_write_is_a_video(tmp_path, suffix, container):
    codec = "mpeg2video" if suffix == "vob" else "libx264"
    (path := tmp_path / f"a.{suffix}").write_bytes(
        write_video(io.BytesIO(), EXAM, codec, container).getvalue()
    )
    check_exam(path)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_video_and_its_preview_start_at_zero_whatever_the_first_timestamp(tmp_path, name):
    check_exam(path := write_streams(tmp_path / name, EXAM, start=30_000))
    with open_media(path) as media:
        write_playable(media.sequence, tmp_path / "copy.mp4")
    with av.open(str(tmp_path / "copy.mp4")) as copy:
        times = [frame.time for frame in copy.decode(video=0)]
    assert times == pytest.approx([number / RATE for number in range(len(EXAM))])


@pytest.mark.parametrize(
    ("size", "matrix", "stated"),
    [
        ((1280, 720), "ITU709", "undef"),
        ((720, 576), "ITU601", "undef"),
        ((480, 640), "ITU601", "undef"),
        ((1280, 720), "ITU601", "smpte170m"),
    ],
)
def test_untagged_hd_is_bt709_and_the_preview_keeps_the_colours(tmp_path, size, matrix, stated):
    red = Image.new("RGB", size, (200, 40, 40))
    options, colours = {"x264-params": f"colormatrix={stated}"}, {"dst_colorspace": matrix}
    path = write_streams(tmp_path / "a.mkv", [red], options=options, colours=colours)
    with open_media(path) as media:
        write_playable(media.sequence, tmp_path / "copy.mp4")
    assert difference(read_picture(path), red) < 2
    assert difference(read_picture(tmp_path / "copy.mp4"), red) < 4.5


@pytest.mark.parametrize("transfer", ["arib-std-b67", "smpte2084"])
def test_an_hdr_video_comes_with_a_note(tmp_path, transfer):
    path = write_streams(tmp_path / "a.mov", EXAM, options={"x264-params": f"transfer={transfer}"})
    [message] = encode_file(Engine(TINY_MODEL), path, threading.Event()).notes
    assert "HDR" in message


def test_a_videos_date_is_the_local_one(tmp_path):
    tags = {
        "creation_time": "2024-01-30T23:40:00Z",
        "com.apple.quicktime.creationdate": "2024-01-31T06:40:00+0700",
    }
    assert tags_of(write_streams(tmp_path / "a.mov", EXAM[:2], tags=tags)) == {"date": "2024-01-31"}
