"""Use the Windows zip as a clinic would, on Windows or under Wine. See docs/windows.md.

python scripts/check_windows.py dist/entrep-windows.zip
"""

import argparse
import io
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import av
import httpx
import numpy as np
from PIL import Image
from wine import windows_path, wine_environment

from entrep.data.phantoms.frames import Case, draw

sys.path.append(str(Path(__file__).parents[1] / "tests"))

import media

PATIENT, DESCRIPTION = "BN-0001", "Thủng màng nhĩ trái"
_PATIENCE = 300
# More than the sockets between the server and this script can hold.
_MIN_VIDEO_BYTES = 16 * 2**20


def expect(holds: object, claim: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {claim}")
    print(f"ok: {claim}", flush=True)


def wait_for(attempt: Callable[[], Any], what: str) -> Any:
    deadline = time.monotonic() + _PATIENCE
    while not (result := attempt()):
        if time.monotonic() > deadline:
            sys.exit(f"FAILED: waited {_PATIENCE} s for {what}")
        time.sleep(0.25)
    return result


def grainy_video(picture: Image.Image) -> bytes:
    """Grain does not compress, so two seconds are enough to stall a stream."""
    content, rng = io.BytesIO(), np.random.default_rng(0)
    with av.open(content, "w", "mp4") as out:
        stream = out.add_stream("libx264", 50, {"preset": "ultrafast", "qp": "1"})
        stream.width, stream.height, stream.pix_fmt = *picture.size, "yuv420p"
        for _ in range(100):
            pixels = np.asarray(picture) + rng.integers(-8, 9, (picture.height, picture.width, 1))
            out.mux(stream.encode(av.VideoFrame.from_ndarray(pixels.clip(0, 255).astype(np.uint8))))
        out.mux(stream.encode(None))
    return content.getvalue()


def captures(scratch: Path) -> dict[str, bytes]:
    ear, nose, cords = (draw(Case(name, 1), size=(640, 480)) for name in ("ear-left", "nose-left", "vc-open"))
    ear.save(frame := io.BytesIO(), "PNG")
    dicom = media.write_dicom(scratch / "still.dcm", [nose], "jpeg-ls")
    return {"tai trái.png": frame.getvalue(), "exam.mp4": grainy_video(cords), "IM1.dcm": dicom.read_bytes()}


def call(api: httpx.Client, path: str, **body: object) -> Any:
    reply = api.post(path, json=body)
    if not reply.is_success:
        sys.exit(f"FAILED: {path} answered {reply.status_code}: {reply.text}")
    return reply.json()


def answers(api: httpx.Client) -> bool:
    with suppress(httpx.TransportError):
        return api.get("openapi.json").is_success
    return False


@contextmanager
def launched(folder: Path, data: Path, scratch: Path) -> Iterator[httpx.Client]:
    command = ["cmd", "/c", "entrep.cmd", "--no-open", "--port", "0"]
    with ExitStack() as stack:
        if sys.platform == "win32":
            environment = os.environ | {"ENTREP_DATA": str(data)}
        else:
            environment = stack.enter_context(wine_environment(scratch, folder / "python"))
            command, environment["ENTREP_DATA"] = ["wine", *command], windows_path(data)
        launcher = subprocess.run(command, cwd=folder, env=environment, timeout=_PATIENCE)
        expect(launcher.returncode == 0, "the launcher ends, so no terminal stays open")
        address = data / "address"
        url = wait_for(lambda: address.is_file() and address.read_text().strip(), "the app's address")
        api = httpx.Client(base_url=f"{url.rstrip('/')}/api/v1/", timeout=_PATIENCE, trust_env=False)
        stack.callback(api.close)
        wait_for(lambda: answers(api), "the app's first answer")
        try:
            yield api
        finally:
            call(api, "quit")
            expect(wait_for(lambda: not answers(api), "the app to stop"), "the app stops when it is told to")


def check_import(api: httpx.Client, files: dict[str, bytes]) -> dict[str, Any]:
    """Return a frame of each file."""
    job = call(api, "imports", patient=PATIENT)["id"]
    for name, content in files.items():
        headers = {"X-File-Name": name.encode()}
        api.put(f"imports/{job}/files", content=content, headers=headers).raise_for_status()
    call(api, f"imports/{job}/start")
    wait_for(lambda: api.get(f"imports/{job}").json()["state"] in ("done", "failed"), "the import")
    ended = api.get(f"imports/{job}").json()
    expect(ended["state"] == "done", f"the import ends{ended['error'] or ''}")
    frames = {entry["name"]: entry for entry in call(api, "browse")["frames"]}
    expect(frames.keys() == files.keys(), "a frame, a video and a JPEG-LS DICOM file are in the library")
    return frames


def check_search(api: httpx.Client, frames: dict[str, Any]) -> None:
    ear = frames["tai trái.png"]["frame"]
    call(api, f"frames/{ear}/labels", description=DESCRIPTION)
    hits = call(api, "search", words="left eardrum perforation")["hits"]
    expect(hits and hits[0]["frame"] == ear, "English words find the frame that was described in Vietnamese")
    draw(Case("ear-left", 2), size=(640, 480)).save(other_ear := io.BytesIO(), "PNG")
    hits = call(api, "similar", picture=b64encode(other_ear.getvalue()).decode())["hits"]
    expect(hits and hits[0]["frame"] == ear, "a search by another ear finds that ear first")


def check_removal(api: httpx.Client, video: int, data: Path) -> None:
    address = f"videos/{video}/stream"
    whole, part = api.get(address), api.get(address, headers={"Range": "bytes=300000-899999"})
    expect(
        (part.status_code, part.content) == (206, whole.content[300_000:900_000]), "the video can be sought"
    )
    expect(len(whole.content) > _MIN_VIDEO_BYTES and any(data.rglob("previews/*.mp4")), "it has a preview")
    with api.stream("GET", address, headers={"Range": "bytes=0-"}) as playing:
        received = len(next(parts := playing.iter_raw()))
        removed = call(api, "library/remove", patient=PATIENT)
        expect(removed["removed"] and "unfinished" not in removed, f"a removal during play ends: {removed}")
        expect(not any(data.rglob("*.mp4")) and not any(data.rglob("*.png")), "no preview or upload is left")
        with suppress(httpx.TransportError):
            for rest in parts:
                received += len(rest)
        expect(received < len(whole.content), "the video was still playing, and is cut off")
    left = {entry["name"] for entry in call(api, "browse")["frames"]}
    expect(left == {"IM1.dcm"}, "the other patient stays")
    expect(not call(api, "library/check")["problems"], "the library's check finds no problem")


def check(archive: Path) -> None:
    # On Windows, the app's files are locked for a moment after its last answer.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        scratch = Path(temporary)
        folder, data = scratch / "Phòng khám Tai Mũi Họng (mới)", scratch / "Dữ liệu nội soi"
        with zipfile.ZipFile(archive) as unpacking:
            unpacking.extractall(folder)
        files = captures(scratch)
        with launched(folder, data, scratch) as api:
            call(api, "setup", language="en", heading="", capture=None, model=None)
            frames = check_import(api, files)
            check_search(api, frames)
            check_removal(api, frames["exam.mp4"]["video"], data)
    print("The zip works on Windows." if sys.platform == "win32" else "The zip works under Wine.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Check entrep's zip for Windows.")
    parser.add_argument("zip", type=Path)
    check(parser.parse_args().zip)
