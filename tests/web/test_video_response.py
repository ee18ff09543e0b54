import asyncio
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from open_files import delete_unless_open

from entrep.web.clinic.video_response import VideoResponse

VIDEO = random.Random(0).randbytes(700_000)


def fetch(path, wanted=None, after_each_part=lambda: None):
    messages = []

    async def send(message):
        messages.append(message)
        if message.get("body"):
            after_each_part()

    path.write_bytes(VIDEO)
    scope = {"type": "http", "method": "GET", "headers": [(b"range", wanted.encode())] if wanted else []}
    with ThreadPoolExecutor() as other:  # Playwright may be running its own event loop in this thread.
        other.submit(asyncio.run, VideoResponse(path)(scope, lambda: asyncio.Event().wait(), send)).result()
    return messages[0]["status"], b"".join(message["body"] for message in messages[1:])


@pytest.mark.parametrize(
    ("wanted", "status", "part"),
    [
        (None, 200, slice(None)),
        ("bytes=0-", 206, slice(None)),
        ("bytes=10-599999", 206, slice(10, 600_000)),
        ("bytes=-5", 206, slice(-5, None)),
        ("bytes=700000-", 416, slice(0)),
    ],
)
def test_a_range_gives_just_those_bytes(tmp_path, wanted, status, part):
    assert fetch(tmp_path / "a.mp4", wanted) == (status, VIDEO[part])


def test_a_playing_video_is_not_open_and_ends_when_it_is_deleted(tmp_path):
    path = tmp_path / "a.mp4"
    status, received = fetch(path, "bytes=0-", lambda: delete_unless_open(path))
    assert status == 206 and 0 < len(received) < len(VIDEO) and VIDEO.startswith(received)
