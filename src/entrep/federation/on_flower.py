"""Carry questions and answers over Flower.

This uses Flower's streaming transport, which it calls deprecated. The newer one polls and starts a process
for each message, and a fit takes hundreds of messages. pyproject.toml pins the release for that reason.
"""

import hmac
import logging
import os
import re
import secrets
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import Any

# Read on import. Flower would report each run to its makers, and gRPC would log to the terminal.
os.environ.update(FLWR_TELEMETRY_ENABLED="0", FLWR_DISABLE_UPDATE_CHECK="1")
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

import grpc
from flwr import common
from flwr.client import Client, start_client
from flwr.server import SimpleClientManager
from flwr.server.superlink.fleet.grpc_bidi.grpc_server import start_grpc_server

from entrep.core.errors import EntrepError, first_line
from entrep.core.progress import note
from entrep.federation.aggregation import Sites
from entrep.federation.link import Link
from entrep.federation.site import Site
from entrep.federation.wire import PROTOCOL, pack, unpack

for _name in ("flwr", "grpc"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)

_OK = common.Status(common.Code.OK, "")
_END, _SECONDS_TO_GREET, _MAX_NAME_LENGTH = "end", 20, 60


def _proof(secret: bytes, challenge: bytes) -> bytes:
    return hmac.digest(secret, challenge, "sha256")


def _send(client: Any, question: str, parts: list[bytes], timeout: float | None = None) -> list[bytes]:
    request = common.FitIns(common.Parameters(parts, "entrep"), {"question": question})
    return list(client.fit(request, timeout, None).parameters.tensors)


def _dismiss(client: Any, fault: str | None) -> None:
    with suppress(Exception):  # It may have gone already.
        _send(client, _END, pack({"fault": fault}), _SECONDS_TO_GREET)
        client.reconnect(common.ReconnectIns(None), _SECONDS_TO_GREET, None)


class _Joined(Sites):
    def __init__(self, link: Link, pool: ThreadPoolExecutor) -> None:
        self.manager, self._link, self._pool = SimpleClientManager(), link, pool
        self._names: dict[Any, str] = {}

    def _greet(self, client: Any) -> None:
        challenge = secrets.token_bytes(32)
        with suppress(Exception):  # Whatever connects may be no site at all.
            request = common.GetPropertiesIns({"challenge": challenge})
            properties = client.get_properties(request, _SECONDS_TO_GREET, None).properties
            if properties.get("protocol") != PROTOCOL:
                fault = "it runs another release of entrep"
            elif not hmac.compare_digest(properties["proof"], _proof(self._link.secret, challenge)):
                fault = "its secret is not the coordinator's"
            else:
                self._names[client] = str(properties["name"])[:_MAX_NAME_LENGTH]
                note(f"{self._names[client]} has joined.")
                return
            note(f"A site was turned away, since {fault}.")
            _dismiss(client, f"this site was turned away, since {fault}")

    def wait_for(self, count: int) -> None:
        """A site that leaves before the start may come again."""
        greeted: set[Any] = set()
        while True:
            connected = [*self.manager.all().values()]
            self._names = {client: name for client, name in self._names.items() if client in connected}
            if len(self._names) == count:
                self._names = dict(sorted(self._names.items(), key=lambda pair: pair[1]))
                return
            if client := next((new for new in connected if new not in greeted), None):
                greeted.add(client)
                self._greet(client)
            else:
                time.sleep(0.05)

    def ask(self, question: str, **arguments: object) -> list[Any]:
        parts = pack(arguments)

        def answer(client: Any) -> Any:
            name = self._names[client]
            try:
                reply = _send(client, question, parts)
            except Exception as error:  # Flower's error for a closed stream is not public.
                raise EntrepError(
                    f"{name} has left; its own terminal says why. Start again with every site."
                ) from error
            try:
                return unpack(reply)
            except Exception as error:
                raise EntrepError(f"{name}'s answer is damaged: {first_line(error)}") from error

        # Every answer is waited for, since a site that is still working could not be told of a fault.
        wait(answers := [self._pool.submit(answer, client) for client in self._names])
        return [future.result() for future in answers]

    def dismiss(self, fault: str | None) -> None:
        for client in {*self.manager.all().values()} - self._names.keys():
            self._pool.submit(_dismiss, client, "every place was taken")
        [*self._pool.map(lambda client: _dismiss(client, fault), self._names)]


@contextmanager
def connected_sites(link: Link, count: int) -> Iterator[Sites]:
    """Wait for `count` sites. They are told how the block ends."""
    link.check_free()
    pool = ThreadPoolExecutor(count)
    sites = _Joined(link, pool)
    server = start_grpc_server(sites.manager, link.address, certificates=link.server_certificates)
    try:
        note(f"Waiting at {server.bound_address} for {count} sites.")
        sites.wait_for(count)
        yield sites
    except EntrepError as error:
        sites.dismiss(str(error))
        raise
    else:
        sites.dismiss(None)
    finally:
        server.stop(1).wait()
        pool.shutdown()


class _Answering(Client):
    def __init__(self, site: Site, name: str, secret: bytes) -> None:
        self._site, self._name, self._secret = site, name, secret
        self.sent: Counter[str] = Counter()
        self.greeted, self.fault = False, "it gave no reason"

    def get_properties(self, ins: Any) -> Any:
        self.greeted = True
        note("Joined. Training starts when every site is there.")
        proof = _proof(self._secret, ins.config["challenge"])
        return common.GetPropertiesRes(_OK, {"protocol": PROTOCOL, "name": self._name, "proof": proof})

    def fit(self, ins: Any) -> Any:
        question, arguments = str(ins.config["question"]), unpack(ins.parameters.tensors)
        if question == _END:
            self.fault, parts = arguments["fault"], pack(None)
        elif question in vars(Site) and not question.startswith("_"):
            parts = pack(getattr(self._site, question)(**arguments))
            self.sent[question] += sum(map(len, parts))
        else:
            raise EntrepError(f'The coordinator asked for "{question[:40]}", which a site never gives.')
        return common.FitRes(_OK, common.Parameters(parts, "entrep"), 0, {})


def run_site(site: Site, name: str, link: Link, patience: float) -> dict[str, int]:
    """Answer until the model is written. Return the bytes that were sent, by question."""
    client, deadline = _Answering(site, name, link.secret), time.monotonic() + patience
    while True:
        try:
            start_client(
                server_address=link.address,
                client=client,
                root_certificates=link.certificate,
                insecure=link.certificate is None,
            )
            break
        except grpc.RpcError as error:
            if client.greeted:
                raise EntrepError(f"{link.address}: the coordinator has gone.") from error
            if re.search("handshake|peer name|verification", str(error.details()), re.IGNORECASE):
                raise EntrepError(
                    f"{link.address}: --certificate is not this coordinator's, is made out to another host"
                    " name, or has expired."
                ) from error
            if time.monotonic() > deadline:
                advice = "" if link.certificate else " If it has a certificate, give --certificate."
                raise EntrepError(f"{link.address}: no coordinator answers.{advice}") from error
            time.sleep(1)
    if client.fault:
        raise EntrepError(f"{link.address}: {client.fault}")
    return dict(client.sent)
