"""`entrep challenge`: host a challenge, or take part in one."""

import getpass
import os
import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import entrep
from entrep.cli import options
from entrep.cli.account import ask_password
from entrep.cli.output import Output, print_json, print_table
from entrep.core.atomic import write_atomically
from entrep.core.errors import EntrepError
from entrep.core.progress import note, printable

if TYPE_CHECKING:
    from entrep.challenge.challenge import Challenge

app = typer.Typer(no_args_is_help=True, help="Host a challenge, or submit to one.")
Folder = Annotated[Path, Argument(metavar="DIR", help="A folder made by `entrep challenge create`.")]
Track = Annotated[str | None, Option("--track", help="cls, i2i or t2i.")]


@contextmanager
def _open(folder: Path) -> Iterator["Challenge"]:
    from entrep.challenge.challenge import Challenge
    from entrep.web.challenge.team_accounts import TeamAccounts

    with Challenge(folder) as challenge, closing(TeamAccounts(challenge)):
        if challenge.rules_fault:
            note(f"The last good rules are still in force. {challenge.rules_fault}")
        yield challenge


@app.command()
def create(
    data: options.Data,
    out: Annotated[Path, Option("--out", help="A new folder for the challenge.")],
    name: Annotated[str | None, Option("--name", help="Its public name. Without it, the folder's.")] = None,
    time_zone: Annotated[str, Option("--time-zone", help="As Asia/Ho_Chi_Minh.")] = "UTC",
    days: Annotated[int, Option("--days", min=1, max=36500, help="How long its first phase lasts.")] = 30,
    shares: options.Shares = (50, 25, 25),
    crop: Annotated[
        bool, Option("--crop/--no-crop", help="Keep only the field of view, without text around it.")
    ] = True,
    labels: options.Labels = None,
    seed: Annotated[
        int | None, Option("--seed", min=0, help="For the split. Without it, a secret one.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Split a labelled dataset, and write the participants' pack and the rules."""
    from entrep.challenge.create import MAY_HOLD_TEXT
    from entrep.challenge.create import create as create_challenge
    from entrep.challenge.rules import RULES
    from entrep.web.accounts import Accounts
    from entrep.web.challenge.context import ORGANISER, ROLES

    password = secrets.token_urlsafe(15)

    def add_organiser(folder: Path) -> None:
        with closing(Accounts(folder, ROLES)) as accounts:
            accounts.add(ORGANISER, ORGANISER, password)

    dataset, title = entrep.read_dataset(data, labels=labels), name or out.resolve().name
    division = create_challenge(dataset, out, title, time_zone, days, shares, seed, crop, add_organiser)
    rows: list[dict[str, object]] = [{"split": "train", "frames": len(division.train)}]
    for split, truth in division.truths.items():
        counts = {track: len(queries) for track, queries in truth.items()}
        frames = sum(record.split == split for record in division.test)
        rows.append({"split": split, "frames": frames, **counts})
    uncropped = [{"name": new, "path": division.sources[new].path} for new in division.may_hold_text]
    body = {"splits": rows, "organiser": ORGANISER, "password": password, "may_hold_text": uncropped}
    Output(json).show(body, ("split", "frames", "cls", "i2i", "t2i"), rows)
    if not json:
        print(f'Sign in as "{ORGANISER}" with the password {password}, which is not shown again.')
    note(f"Set the dates, quotas and agreement in {out / RULES}, and run `entrep challenge serve {out}`.")
    note(f"Look through the pack: text burned into {'the view' if crop else 'a frame'} is still there.")
    if crop and uncropped:
        note(
            f"Frames with no field of view, which may hold text: {len(uncropped)}. See {out / MAY_HOLD_TEXT}."
        )


@app.command()
def serve(
    folder: Folder,
    host: options.Host = "127.0.0.1",
    port: options.Port = 8760,
    allow_host: options.AllowHost = None,
    certificate: options.Certificate = None,
    key: options.Key = None,
) -> None:
    """Serve a challenge's pages and API."""
    from entrep.web.challenge.app import challenge_app
    from entrep.web.serving import Address, serve_app

    address = Address(host, port, allow_host or (), certificate, key)
    with _open(folder) as challenge:
        serve_app(challenge_app(challenge, address.allowed_hosts), address)


@app.command()
def submit(
    url: Annotated[str, Argument(metavar="ADDRESS", help="The challenge's address.")],
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="Zips, JSON files, or `entrep submit`'s folder.")
    ],
    pretrained: Annotated[str, Option("--pretrained", help='The pretrained weights you used, or "none".')],
    outside_data: Annotated[str, Option("--outside-data", help='The outside data you used, or "none".')],
    team: Annotated[
        str | None, Option("--team", help="Sign in by password, instead of by ENTREP_TOKEN.")
    ] = None,
    track: Track = None,
    json: options.Json = False,
) -> None:
    """Send submissions, and print their public scores."""
    from entrep.web.challenge.client import Client, submission_files

    paths, accepted, refused = submission_files(files), [], 0
    with closing(Client(url)) as client:
        if team:
            client.sign_in(team, ask_password(confirm=False))
        elif token := os.environ.get("ENTREP_TOKEN"):
            client.use_token(token)
        else:
            raise EntrepError("Give --team, or put a token from your team's page in ENTREP_TOKEN.")
        for path in paths:
            try:
                accepted.append(client.submit(path, pretrained, outside_data, track))
            except EntrepError as error:
                refused += 1
                note(f"refused {path}: {str(error).removeprefix(f'{path.name}: ')}")
        finals = client.finals() if accepted else []
    rows = [entry | {name: 100 * share for name, share in entry["scores"].items()} for entry in accepted]
    if json:
        print_json({"submissions": accepted})
    elif rows:
        columns = "id", "track", "accuracy", "precision", "recall", "f1", "recall_at_1", "mrr"
        print_table(columns, rows, digits=2)
    for entry in accepted:
        if entry.get("repeated"):
            note(f"{entry['file']} was already in as submission {entry['id']}, and cost no quota.")
    for final in finals:
        why = "which you picked" if final["picked"] else "your best so far, until you pick one"
        note(f"The final entry for {final['track']} is submission {final['id']}, {why}.")
    if refused:
        raise EntrepError(f"{refused} of {len(paths)} files were not taken.")


@app.command()
def audit(folder: Folder, json: options.Json = False) -> None:
    """List every file with its hash and declaration, and check the files and the log."""
    from entrep.challenge import organising

    with _open(folder) as challenge:
        report = organising.audit(challenge)
    columns = ("id", "team", "track", "at", "sha256", "pretrained", "outside_data")
    Output(json).show(report, columns, [*map(vars, report.submissions)])
    for twins in () if json else report.identical:
        names = ", ".join(twins.teams)
        print(printable(f"Identical {twins.track} predictions: {names} in {twins.submissions}"))
    if report.problems:
        raise EntrepError(f"{folder}: {' '.join(report.problems)}")


@app.command()
def disqualify(
    folder: Folder,
    team: Annotated[str, Argument(metavar="TEAM", help="The team's name.")],
    reason: Annotated[str, Option("--reason", help="Why. The team is shown this.")] = "",
    undo: Annotated[bool, Option("--undo", help="Let the team back in.")] = False,
) -> None:
    """Take a team off the leaderboards."""
    from entrep.challenge import teams

    with _open(folder) as challenge:
        teams.disqualify(challenge, teams.named(challenge, team), None if undo else reason, getpass.getuser())
    print("The team is reinstated." if undo else "The team is disqualified.")


@app.command()
def rescore(folder: Folder, json: options.Json = False) -> None:
    """Score every submission again, after a fix to the files in DIR/truth."""
    from entrep.challenge import organising

    with _open(folder) as challenge:
        rescored = organising.rescore(challenge, getpass.getuser())
    rows = [{"split": split} | counts for split, counts in rescored.items()]
    Output(json).show(rescored, ("split", "submissions", "changed", "finals_moved"), rows)
    for split, summary in rescored.items():
        if summary["unread_files"]:
            note(f"Not read as truth in {folder / 'truth' / split}: {', '.join(summary['unread_files'])}.")


@app.command()
def publish(
    folder: Folder,
    early: Annotated[bool, Option("--early", help="End the challenge before its last phase closes.")] = False,
) -> None:
    """End the challenge and show the private ranking. It cannot be taken back."""
    from entrep.challenge import organising

    with _open(folder) as challenge:
        organising.publish(challenge, getpass.getuser(), early)
    print("The private ranking is published.")


@app.command()
def export(
    folder: Folder,
    out: Annotated[Path | None, Option("--out", help="A .csv or .tex file, or for Codabench a .zip.")] = None,
    codabench: Annotated[
        bool, Option("--codabench", help="Write a bundle for Codabench, not results.")
    ] = False,
    track: Track = None,
    split: Annotated[
        str | None, Option("--split", help="public or private. Private results exist once published.")
    ] = None,
) -> None:
    """Write the results as CSV or LaTeX, or a bundle for Codabench."""
    from entrep.challenge import results
    from entrep.challenge.codabench import write_bundle
    from entrep.challenge.store import PRIVATE, PUBLIC, SPLITS

    bundle = "codabench-private.zip" if split == PRIVATE else "codabench.zip"
    out = out or Path(bundle if codabench else "results.csv")
    suffix = out.suffix.lower()
    if suffix not in ((".zip",) if codabench else (".csv", ".tex")) or split not in (None, *SPLITS):
        raise EntrepError(
            "Results go to .csv or .tex, for the public or the private split. A bundle is a .zip."
        )
    if out.exists():
        raise EntrepError(f"{out}: exists. Choose another name.")
    with _open(folder) as challenge:
        if codabench:
            write_bundle(challenge, out, split or PUBLIC, track)
            note(f"The bundle holds the {split or PUBLIC} ground truth. Give it to nobody but Codabench.")
            if split != PRIVATE:
                note("It cannot score the private split. After the last phase, export with --split private.")
            if track is None and len(challenge.rules().tracks) > 1:
                note("Codabench ranks by the first track alone. Use --track for a competition for each.")
        else:
            boards = results.boards(challenge, split or results.latest_split(challenge), track)
            write_atomically(out, results.WRITERS[suffix[1:]](boards))
    print(f"Wrote {printable(out)}.")
