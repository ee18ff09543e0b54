"""`entrep federate`: train one model at several sites."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from entrep.cli import options
from entrep.cli.output import print_result
from entrep.cli.train import show_model

PORT = 8752

app = typer.Typer(no_args_is_help=True, help="Train one model at several sites, whose frames stay there.")
Secret = Annotated[Path | None, Option("--secret", help="A file with the phrase that all sites share.")]


@app.command()
def serve(
    sites: Annotated[int, Option("--sites", min=1, max=100, help="How many sites to wait for.")],
    out: options.ModelOut,
    recipe: Annotated[str, Option("--recipe", help="fast, adapters, or a TOML file.")] = "fast",
    encoder: options.MemberEncoder = None,
    text_encoder: options.TextEncoder = None,
    labels: options.Labels = None,
    ontology: options.Ontology = None,
    seed: options.Seed = 0,
    host: options.Host = "127.0.0.1",
    port: options.Port = PORT,
    certificate: Annotated[Path | None, Option("--certificate", help="A PEM certificate, for TLS.")] = None,
    key: options.Key = None,
    secret: Secret = None,
    json: options.Json = False,
) -> None:
    """Coordinate the training, and write the model. This machine needs no frames."""
    from entrep.federation.link import Link, require_flower

    require_flower()
    link = Link.read(host, port, secret, certificate, key or certificate)
    from entrep.core.labels import LabelSet
    from entrep.federation.coordinator import Coordinator
    from entrep.federation.on_flower import connected_sites
    from entrep.training.plan import Plan

    plan = Plan(recipe, encoder, text_encoder, ontology, seed)
    coordinator = Coordinator(plan, out, LabelSet.load(labels) if labels else None)
    with connected_sites(link, sites) as joined:
        coordinator.train(joined)
    show_model(out, json)


@app.command()
def join(
    address: Annotated[str, Argument(metavar="ADDRESS", help="The coordinator's host and port.")],
    data: options.Data,
    name: Annotated[str, Option("--name", help="What the coordinator calls this site.")] = "A site",
    labels: options.Labels = None,
    split: options.Split = None,
    certificate: Annotated[
        Path | None, Option("--certificate", help="The coordinator's PEM certificate, or its issuer's.")
    ] = None,
    secret: Secret = None,
    wait: Annotated[int, Option("--wait", min=0, help="Seconds to wait for the coordinator.")] = 120,
    json: options.Json = False,
) -> None:
    """Take part with this site's frames. Only sums over them are sent."""
    from entrep.federation.link import Link, require_flower, split_address

    require_flower()
    link = Link.read(*split_address(address), secret, certificate)
    from entrep.data.read import as_dataset
    from entrep.federation.on_flower import run_site
    from entrep.federation.site import Site
    from entrep.fitting.solver import one_blas_thread
    from entrep.training.train import training_split

    site = Site(training_split(as_dataset(data, labels), split))
    with one_blas_thread():
        sent = run_site(site, name, link, wait)
    message = f"The coordinator has the model. This site sent {sum(sent.values()) / 2**20:,.0f} MiB of sums."
    print_result(json, {"sent_bytes": sent}, message)
