"""Addresses and ports."""

import ipaddress
import socket
from contextlib import suppress

from entrep.core.errors import EntrepError, first_line


def ip_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    with suppress(ValueError):
        return ipaddress.ip_address(host)
    return None


def is_loopback(host: str) -> bool:
    address = ip_address(host)
    return address.is_loopback if address else host.lower() == "localhost"


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = first_line(error).partition(" (while")[0]
        raise EntrepError(f"Cannot listen on {host}, port {port}: {cause}. See --port.") from error
