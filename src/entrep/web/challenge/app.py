"""Put the challenge app together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI

from entrep.challenge.challenge import Challenge
from entrep.web import access
from entrep.web.app_factory import API, new_app
from entrep.web.challenge.routes import api, pages
from entrep.web.challenge.team_accounts import TeamAccounts
from entrep.web.guards import AllowedHosts

_FORM_BYTES = 64 * 2**10


def challenge_app(challenge: Challenge, allowed_hosts: AllowedHosts) -> FastAPI:
    accounts = TeamAccounts(challenge)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        accounts.close()

    def limit_of(path: str) -> int:
        return challenge.last_rules.max_upload_mib * 2**20 if path.endswith("/submissions") else _FORM_BYTES

    title = "entrep challenge"
    app = new_app(title, __package__, allowed_hosts, limit_of, pages.error_page, lifespan=lifespan)
    app.state.challenge, app.state.access = challenge, access.Access(accounts)
    for router in (api.router, access.router):
        app.include_router(router, prefix=API)
    app.include_router(pages.router)
    return app
