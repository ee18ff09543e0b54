"""Make videos and DICOM files from pictures, as recorders do."""

import io
from fractions import Fraction

import av
import numpy as np
import pydicom
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate

RATE = 10
NAME, PATIENT_ID = "Placeholder^Tên", "TEST0001"


def exam(first, second):
    """One picture for 2 s, black for 1 s, and another for 2 s."""
    return [first] * 2 * RATE + [Image.new("RGB", first.size)] * RATE + [second] * 2 * RATE


def write_video(
    target, pictures, codec="libx264", container=None, rotation=None, mirrored=False, aspect=None, b_frames=0
):
    with av.open(target if container else str(target), "w", container) as out:
        stream = out.add_stream(codec, RATE, {"g": "12", "crf": "18"} if codec == "libx264" else {"g": "12"})
        if b_frames:  # Always so many, where the encoder would choose.
            stream.codec_context.options |= {"bf": str(b_frames), "b_strategy": "0", "sc_threshold": "0"}
        stream.width, stream.height = pictures[0].size
        stream.pix_fmt, stream.bit_rate = "yuv420p", 2_000_000
        if rotation is not None:
            stream.set_display_rotation(rotation, hflip=mirrored)
        if aspect:
            stream.codec_context.sample_aspect_ratio = Fraction(aspect)
        for picture in pictures:
            out.mux(stream.encode(av.VideoFrame.from_image(picture)))
        out.mux(stream.encode(None))
    return target


def _jpeg(picture):
    content = io.BytesIO()
    picture.save(content, "JPEG", quality=95, subsampling=1)
    return content.getvalue()


def _lossless(picture):
    import jpeg_ls  # Python 3.14 has none.

    return bytes(jpeg_ls.encode_array(np.asarray(picture), interleave_mode=2))


def write_dicom(path, pictures, coding="raw", **tags):
    """`coding` is raw, ybr, jpeg, jpeg-ls, h264 or mpeg2."""
    data = pydicom.Dataset()
    data.file_meta = pydicom.dataset.FileMetaDataset()
    data.SpecificCharacterSet, data.PatientName, data.PatientID = "ISO_IR 192", NAME, PATIENT_ID
    data.StudyDate, data.ManufacturerModelName = "20240131", "Test Scope"
    data.SOPClassUID = uid.VideoEndoscopicImageStorage if pictures[1:] else uid.VLEndoscopicImageStorage
    data.SOPInstanceUID = uid.generate_uid()
    data.Columns, data.Rows = pictures[0].size
    data.SamplesPerPixel, data.PlanarConfiguration, data.PixelRepresentation = 3, 0, 0
    data.BitsAllocated, data.BitsStored, data.HighBit = 8, 8, 7
    if pictures[1:]:
        data.NumberOfFrames, data.FrameTime = len(pictures), 1000 / RATE

    def stream(codec, container):
        return encapsulate([write_video(io.BytesIO(), pictures, codec, container).getvalue()], has_bot=False)

    def plain(mode):
        return b"".join(picture.convert(mode).tobytes() for picture in pictures)

    syntax, data.PhotometricInterpretation, pixels = {
        "raw": (uid.ExplicitVRLittleEndian, "RGB", lambda: plain("RGB")),
        "ybr": (uid.ImplicitVRLittleEndian, "YBR_FULL", lambda: plain("YCbCr")),
        "jpeg": (uid.JPEGBaseline8Bit, "YBR_FULL_422", lambda: encapsulate([*map(_jpeg, pictures)])),
        "jpeg-ls": (uid.JPEGLSLossless, "RGB", lambda: encapsulate([*map(_lossless, pictures)])),
        "h264": (uid.MPEG4HP41, "YBR_PARTIAL_420", lambda: stream("libx264", "h264")),
        "mpeg2": (uid.MPEG2MPML, "YBR_PARTIAL_420", lambda: stream("mpeg2video", "mpegts")),
    }[coding]
    data.file_meta.TransferSyntaxUID, data.PixelData = syntax, pixels()
    data.update(tags)
    path.parent.mkdir(parents=True, exist_ok=True)
    data.save_as(path, enforce_file_format=True)
    return path


def difference(first, second):
    assert first.size == second.size
    return np.abs(np.asarray(first, int) - np.asarray(second, int)).mean()
