import asyncio
import contextlib
import itertools
import os
import shutil
import subprocess
import threading
import time

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from entrep.challenge.challenge import Challenge
from entrep.web.challenge.app import challenge_app
from entrep.web.clinic.app import clinic_app
from entrep.web.serving import Address, Server

ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
AXE = "axe-core@4.11.0"


@pytest.fixture
def serve():
    """Run an app on a free port of this machine, and return a client for it."""
    with contextlib.ExitStack() as stack:

        def start(app):
            server = Server(app, Address())
            thread = threading.Thread(target=server.run)
            thread.start()
            stack.callback(thread.join)
            stack.callback(server.stop)
            return stack.enter_context(httpx.Client(base_url=server.url, timeout=60, trust_env=False))

        yield start


@pytest.fixture
def clinic(copy_library, serve):
    """Serve a library. It asks for `copy_library`, so that the server stops before the library closes."""
    return lambda library, **options: serve(clinic_app(library, Address().allowed_hosts, **options))


@pytest.fixture
def slow(small, serve):
    """Serve the small library as a busy PC would: each reply is late, and some overtake earlier ones."""
    app, delays = clinic_app(small, Address().allowed_hosts), itertools.cycle((0.2, 0.05, 0.12))

    async def delayed(scope, receive, send):
        async def late(message):
            if message["type"] == "http.response.start" and b"json" in dict(message["headers"]).get(
                b"content-type", b""
            ):
                await asyncio.sleep(next(delays))
            await send(message)

        await app(scope, receive, late)

    return serve(delayed)


@pytest.fixture(scope="session")
def axe(tmp_path_factory):
    """Return a function that lists a page's serious accessibility faults, as axe-core finds them."""
    folder = tmp_path_factory.mktemp("axe")
    install = [shutil.which("npm") or "npm", "install", "--prefix", folder, "--no-audit", "--no-fund", AXE]
    subprocess.run(install, check=True, capture_output=True)
    source = (folder / "node_modules/axe-core/axe.min.js").read_text("utf-8")

    def faults(page):
        page.evaluate(f"if (!window.axe) {{ {source} }}")
        found = page.evaluate("axe.run({ iframes: false, resultTypes: ['violations'] })")["violations"]
        serious = (fault for fault in found if fault["impact"] in ("serious", "critical"))
        return [(fault["id"], [node["html"][:120] for node in fault["nodes"][:3]]) for fault in serious]

    return faults


@pytest.fixture
def finished():
    def wait(client, job):
        while (found := client.get(f"/api/v1/imports/{job}").json())["state"] not in ("done", "failed"):
            time.sleep(0.05)
        return found

    return wait


@pytest.fixture(scope="session")
def browser():
    program = os.environ.get("CHROMIUM") or next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    assert program, "The browser tests need Chromium on PATH, or its path in CHROMIUM."
    with (
        sync_playwright() as playwright,
        contextlib.closing(playwright.chromium.launch(executable_path=program, args=[ONLY_LOOPBACK])) as own,
    ):
        yield own


@pytest.fixture
def visit(browser):
    """Open a page in a browser profile of its own. Any script error or request elsewhere fails the test."""
    faults, contexts = [], []

    def open_page(client, path="/", **options):
        home = str(client.base_url).rstrip("/")
        contexts.append(browser.new_context(base_url=home, **{"locale": "en-GB"} | options))
        contexts[-1].on(
            "request",
            lambda sent: f"{home}/" in sent.url or sent.url[:5] == "data:" or faults.append(sent.url),
        )
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.goto(path)
        return page

    expect.set_options(timeout=30_000)
    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def host(serve):
    """Serve a challenge folder, and return a function that gives a new client for it."""
    with contextlib.ExitStack() as stack:

        def start(folder):
            url = serve(
                challenge_app(stack.enter_context(Challenge(folder)), Address().allowed_hosts)
            ).base_url
            return lambda: stack.enter_context(httpx.Client(base_url=url, timeout=60, trust_env=False))

        yield start
