"""`entrep account`: who may use a served library or challenge."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from entrep.cli import options
from entrep.cli.output import Output
from entrep.core.errors import EntrepError
from entrep.core.progress import note, printable

if TYPE_CHECKING:
    from entrep.web.accounts import Accounts

app = typer.Typer(no_args_is_help=True, help="Manage the accounts of a library or a challenge.")
Folder = Annotated[Path, Argument(metavar="FOLDER", help="A library or a challenge.")]
Name = Annotated[str, Argument(metavar="NAME", help="The account's name.")]


@contextmanager
def _accounts(folder: Path) -> Iterator["Accounts"]:
    from entrep.challenge.store import DATABASE
    from entrep.library.service import is_library

    if is_library(folder):
        from entrep.web.accounts import Accounts
        from entrep.web.clinic.dependencies import ROLES

        with closing(Accounts(folder, ROLES)) as accounts:
            yield accounts
    elif (folder / DATABASE).is_file():
        from entrep.challenge.challenge import Challenge
        from entrep.web.challenge.team_accounts import TeamAccounts

        with Challenge(folder) as challenge, closing(TeamAccounts(challenge)) as accounts:
            yield accounts
    else:
        raise EntrepError(f"{folder}: no library or challenge here")


def ask_password(confirm: bool = True) -> str:
    """A password is never an argument, since other users of the machine could read it."""
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=confirm, err=True))
    return sys.stdin.readline().rstrip("\r\n")


@app.command()
def add(
    folder: Folder,
    name: Name,
    role: Annotated[str | None, Option("--role", help="viewer, editor or admin; team or organiser.")] = None,
) -> None:
    """Add an account. The password is asked for, or read from standard input."""
    with _accounts(folder) as accounts:
        account = accounts.add(name, role or accounts.roles[0 if accounts.exist() else -1], ask_password())
    print(f"Added {printable(account.name)} as {account.role}.")


@app.command("list")
def list_(folder: Folder, json: options.Json = False) -> None:
    """List the accounts."""
    with _accounts(folder) as accounts:
        Output(json).show({"accounts": accounts.all()}, ("name", "role"), [*map(vars, accounts.all())])


@app.command()
def password(folder: Folder, name: Name) -> None:
    """Set a new password. It ends the account's sessions and tokens."""
    with _accounts(folder) as accounts:
        accounts.set_password(accounts.named(name), ask_password())
    print("The password is changed.")


@app.command()
def token(folder: Folder, name: Name) -> None:
    """Print a new API token. It cannot be shown again."""
    with _accounts(folder) as accounts:
        print(accounts.issue(accounts.named(name)))


@app.command()
def tokens(
    folder: Folder,
    name: Name,
    revoke: Annotated[int | None, Option("--revoke", metavar="ID", help="End this token first.")] = None,
    json: options.Json = False,
) -> None:
    """List an account's API tokens, or revoke one."""
    with _accounts(folder) as accounts:
        account = accounts.named(name)
        if revoke is not None:
            accounts.revoke(account, revoke)
            note(f"Token {revoke} is revoked.")
        listed = accounts.tokens(account)
    Output(json).show({"tokens": listed}, ("id", "created"), [*map(vars, listed)])


@app.command()
def remove(folder: Folder, name: Name) -> None:
    """Remove an account. Its changes keep its name. A team leaves the boards, unless they are published."""
    with _accounts(folder) as accounts:
        accounts.remove(accounts.named(name))
    print("The account is removed.")
