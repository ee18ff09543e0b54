"""Authentication and role checks, and the routes for signing in and for API tokens."""

import threading
import time
from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.security import HTTPBearer
from pydantic import Field

from entrep.core.files import digest_of
from entrep.core.names import name_key
from entrep.web.accounts import SESSION, Account, Accounts, Token
from entrep.web.app_factory import Body, reply

_WINDOW_SECONDS = 300
_MAX_TRIES_PER_NAME, _MAX_TRIES_PER_ADDRESS = 5, 30
_BEARER = HTTPBearer(auto_error=False, description="An API token")


class Throttle:
    """A sliding-window rate limit: it counts each key's tries over the last five minutes."""

    def __init__(self) -> None:
        self._tries: deque[tuple[float, Hashable]] = deque()
        self._lock = threading.Lock()

    def count(self, key: Hashable, limit: int) -> None:
        with self._lock:
            while self._tries and self._tries[0][0] < time.monotonic() - _WINDOW_SECONDS:
                self._tries.popleft()
            if sum(other == key for _, other in self._tries) >= limit:
                raise HTTPException(429, "Too many tries. Wait five minutes.")
            self._tries.append((time.monotonic(), key))

    def forgive(self, key: Hashable) -> None:
        """Take back the key's last try."""
        with self._lock:
            if last := next((attempt for attempt in reversed(self._tries) if attempt[1] == key), None):
                self._tries.remove(last)


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""


class Access:
    """`guest` is who a request is while there are no accounts, where the app allows that."""

    def __init__(self, accounts: Accounts, guest: Callable[[Request], Account] | None = None) -> None:
        self.accounts, self._guest, self.throttle = accounts, guest, Throttle()
        # Cookies ignore ports, so two servers on one machine need two names.
        self._cookie = f"entrep-{digest_of(bytes(accounts.path))[:8]}"

    def _token(self, request: Request) -> str:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        return token.strip() if scheme.lower() == "bearer" else request.cookies.get(self._cookie, "")

    def who(self, request: Request) -> Account | None:
        if self._guest and not self.accounts.exist():
            return self._guest(request)
        return self.accounts.holder(self._token(request))

    def require(self, request: Request, role: str) -> Account:
        if (account := self.who(request)) is None:
            has_token = "authorization" in request.headers
            raise HTTPException(401, "That token is unknown or revoked." if has_token else "Sign in first.")
        if self.accounts.roles.index(account.role) < self.accounts.roles.index(role):
            raise HTTPException(403, f'That needs the role "{role}".')
        return account

    def verify(self, request: Request, name: str, password: str) -> Account:
        address = address_of(request)
        keys = {(address, name_key(name)[:100]): _MAX_TRIES_PER_NAME, address: _MAX_TRIES_PER_ADDRESS}
        for key, limit in keys.items():
            self.throttle.count(key, limit)
        if (account := self.accounts.verify(name, password)) is None:
            raise HTTPException(401, "The name or the password is wrong.")
        for key in keys:
            self.throttle.forgive(key)
        return account

    def start_session(self, request: Request, response: Response, account: Account) -> Response:
        token, secure = self.accounts.issue(account, SESSION), request.url.scheme == "https"
        response.set_cookie(self._cookie, token, httponly=True, samesite="lax", secure=secure)
        return response

    def end_session(self, request: Request, response: Response) -> Response:
        self.accounts.end(self._token(request))
        response.delete_cookie(self._cookie)
        return response


def access_of(request: Request) -> Access:
    return request.app.state.access


def require_role(role: str | None) -> Callable[..., Account]:
    """Return a route's dependency. None lets in any account."""

    def check(request: Request, _documented: Annotated[object, Depends(_BEARER)]) -> Account:
        return access_of(request).require(request, role or access_of(request).accounts.roles[0])

    return check


def _stored_account(account: Annotated[Account, Depends(require_role(None))]) -> Account:
    if not account.id:
        raise HTTPException(400, "There are no accounts yet.")
    return account


AccessDep = Annotated[Access, Depends(access_of)]
AccountDep = Annotated[Account, Depends(_stored_account)]
router = APIRouter(tags=["accounts"])


class Credentials(Body):
    name: str = Field(max_length=200)
    password: str = Field(max_length=1000)


class NewPassword(Body):
    old: str = Field(max_length=1000)
    new: str


@dataclass(frozen=True)
class NewToken:
    token: str


@router.get("/session", response_model=Account)
def who_am_i(account: Annotated[Account, Depends(require_role(None))]) -> Response:
    """The id is 0 while a clinic's library has no accounts."""
    return reply(account)


@router.post("/session", response_model=Account)
def sign_in(body: Credentials, request: Request, access: AccessDep) -> Response:
    account = access.verify(request, body.name, body.password)
    return access.start_session(request, reply(account), account)


@router.delete("/session")
def sign_out(request: Request, access: AccessDep) -> Response:
    return access.end_session(request, reply({}))


@router.put("/password")
def change_password(body: NewPassword, request: Request, access: AccessDep, account: AccountDep) -> Response:
    access.accounts.set_password(access.verify(request, account.name, body.old), body.new)
    return access.start_session(request, reply({}), account)


@router.get("/tokens", response_model=list[Token])
def list_tokens(access: AccessDep, account: AccountDep) -> Response:
    return reply(access.accounts.tokens(account))


@router.post("/tokens", response_model=NewToken, status_code=201)
def new_token(access: AccessDep, account: AccountDep) -> Response:
    """Send it as `Authorization: Bearer TOKEN`. It is shown only once."""
    return reply(NewToken(access.accounts.issue(account)), 201)


@router.delete("/tokens/{token}")
def revoke_token(token: int, access: AccessDep, account: AccountDep) -> Response:
    access.accounts.revoke(account, token)
    return reply({})
