"""Send a video without keeping its file open.

A browser stops reading once its buffer is full. An open file could not be deleted on Windows, and
elsewhere it would play on after its patient was removed.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from starlette.datastructures import Headers
from starlette.responses import FileResponse, StreamingResponse
from starlette.types import Message, Receive, Scope, Send

_PART_BYTES = 256 * 2**10


def _parts(path: Path, start: int, end: int) -> Iterator[bytes]:
    for offset in range(start, end, _PART_BYTES):
        with path.open("rb") as file:
            file.seek(offset)
            part = file.read(min(_PART_BYTES, end - offset))
        yield part


class VideoResponse(FileResponse):
    """Starlette reads the Range header and writes the reply's headers, as it would for a HEAD request."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if "," in Headers(scope=scope).get("range", ""):  # No player asks for several ranges at once.
            await super().__call__(scope, receive, send)
            return
        messages: list[Message] = []

        async def keep(message: Message) -> None:
            messages.append(message)

        await super().__call__({**scope, "method": "HEAD"}, receive, keep)
        status, headers = messages[0]["status"], Headers(raw=messages[0]["headers"])
        if status >= 400:
            for message in messages:
                await send(message)
            return
        first_byte = re.search(r"\d+", headers.get("content-range", ""))
        start = int(first_byte[0]) if first_byte else 0
        parts = _parts(Path(self.path), start, start + int(headers["content-length"]))
        try:
            await StreamingResponse(parts, status, headers)(scope, receive, send)
        except* FileNotFoundError:
            pass  # It was removed. The server drops the unfinished reply.
