"""Send submissions to a challenge server."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx

from entrep.core.errors import EntrepError, first_line
from entrep.core.files import read_bytes
from entrep.scoring.submission import TRACKS


def submission_files(paths: Sequence[Path]) -> list[Path]:
    """A folder stands for the zips that `entrep submit` wrote into it."""
    files = []
    for path in paths:
        candidates = [path / f"{track}.zip" for track in TRACKS] if path.is_dir() else [path]
        if not (existing := [file for file in candidates if file.is_file()]):
            cause = "holds no cls.zip, i2i.zip or t2i.zip" if path.is_dir() else "no such file"
            raise EntrepError(f"{path}: {cause}")
        files += existing
    return files


class Client:
    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/").removesuffix("/team").removesuffix("/api/v1")
        if not self._url.startswith(("http://", "https://")):
            raise EntrepError(f"{url}: an address starts with https:// or http://")
        self._http = httpx.Client(timeout=300)

    def close(self) -> None:
        self._http.close()

    def _ask(self, method: str, path: str, field: str, **request: Any) -> Any:
        """`field` is one that the reply has, if the server is a challenge."""
        try:
            response = self._http.request(method, f"{self._url}/api/v1{path}", **request)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise EntrepError(f"{self._url}: {first_line(error)}") from error
        with suppress(ValueError, KeyError, TypeError):
            body = response.json()
            if response.is_success and field in body:
                return body
            raise EntrepError(str(body["error"]))
        status = response.status_code
        raise EntrepError(f"{self._url}: answered {status}, and not as an entrep challenge does")

    def use_token(self, token: str) -> None:
        if not (token.isascii() and token.strip().isprintable()):
            raise EntrepError("ENTREP_TOKEN does not hold a token.")
        self._http.headers["Authorization"] = f"Bearer {token.strip()}"

    def sign_in(self, team: str, password: str) -> None:
        self._ask("POST", "/session", "id", json={"name": team, "password": password})

    def submit(self, file: Path, pretrained: str, outside_data: str, track: str | None) -> dict[str, Any]:
        form = {"pretrained": pretrained, "outside_data": outside_data, "track": track or ""}
        files = {"file": (file.name, read_bytes(file))}
        return dict(self._ask("POST", "/submissions", "id", data=form, files=files))

    def finals(self) -> list[dict[str, Any]]:
        """Return the team's final entries, each with whether it was picked."""
        status = self._ask("GET", "/team", "finals")
        finals = (entry for entry in status["submissions"] if entry["id"] in status["finals"])
        return [entry | {"picked": entry["id"] in status.get("picked", ())} for entry in finals]
