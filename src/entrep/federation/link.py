"""A federation's address, TLS certificate and shared secret."""

import ssl
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from entrep.core.errors import EntrepError, first_line
from entrep.core.files import read_bytes
from entrep.core.network import is_loopback, listen
from entrep.core.textfiles import decode_text, read_text

_MIN_SECRET_LENGTH, _MAX_BYTES = 16, 2**20
_DER = b"\x30\x82"


def require_flower() -> None:
    if not find_spec("flwr"):
        raise EntrepError('Federating needs Flower. In entrep\'s folder, run: pip install ".[federate]"')


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and len(port) < 6 and 0 < int(port) < 2**16) or "/" in host:
        raise EntrepError(f'"{address}" is not an address. Write it like hub.example.org:8752.')
    return host.strip("[]"), int(port)


def _pem(path: Path) -> bytes:
    """A certificate travels by mail and through editors. Only its comments can be other than ASCII."""
    if (content := read_bytes(path, _MAX_BYTES)).startswith(_DER):
        raise EntrepError(f"{path}: binary (DER or PKCS #12), not PEM. Export it as Base-64.")
    return decode_text(content, path).encode("ascii", "ignore")


@dataclass(frozen=True)
class Link:
    """`certificate` and `key` are PEM. Only the coordinator has the key."""

    host: str
    port: int
    secret: bytes
    certificate: bytes | None
    key: bytes | None

    @classmethod
    def read(
        cls, host: str, port: int, secret: Path | None, certificate: Path | None, key: Path | None = None
    ) -> "Link":
        if not (is_loopback(host) or (secret and certificate)):
            raise EntrepError(f"{host}: a federation beyond this machine needs --certificate and --secret.")
        if key and not certificate:
            raise EntrepError("--key needs --certificate.")
        phrase = read_text(secret).strip() if secret else ""
        if secret and len(phrase) < _MIN_SECRET_LENGTH:
            raise EntrepError(f"{secret}: a secret needs at least {_MIN_SECRET_LENGTH} characters")
        pem, private = (_pem(path) if path else None for path in (certificate, key))
        try:
            if key and certificate:
                ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
            elif pem is not None:
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem.decode())
        except (ssl.SSLError, ValueError) as error:
            kind = "a PEM certificate with its key" if key else "a PEM certificate"
            raise EntrepError(f"{certificate}: not {kind} ({first_line(error)})") from error
        return cls(host, port, phrase.encode(), pem, private)

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def server_certificates(self) -> tuple[bytes, bytes, bytes] | None:
        return (self.certificate, self.certificate, self.key) if self.certificate and self.key else None

    def check_free(self) -> None:
        """gRPC would share a port with another coordinator, and each would get some of the sites."""
        listen(self.host, self.port).close()
