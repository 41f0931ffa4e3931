"""The command that searches, checks and rebuilds the catalogue."""

from datetime import datetime
from json import dumps
from typing import TYPE_CHECKING, Annotated, Any

import typer

from skerry_console.options import Cluster, Context, Json, Namespace, parameters
from skerry_console.session import FAILED, session

if TYPE_CHECKING:
    from skerry_client import Client
    from skerry_model.api import CatalogueEntry

_FILES_SHOWN = 50


def _moment(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a date such as 2027-03-01 or 2027-03-01T18:00") from None


def products(
    block: Annotated[str | None, typer.Argument(metavar="BLOCK", help="A block, even a deleted one.")] = None,
    product: Annotated[str | None, typer.Argument(metavar="PRODUCT", help="STAGE.OUTPUT, to show in detail.")] = None,
    name: Annotated[str | None, typer.Option(metavar="GLOB", help="Only products of this name.")] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--parameter", "-p", metavar="NAME=VALUE", help="Only those made with this value. Repeatable."),
    ] = None,
    since: Annotated[
        datetime | None, typer.Option(parser=_moment, metavar="DATE", help="Only those delivered from then on (UTC).")
    ] = None,
    before: Annotated[
        datetime | None, typer.Option(parser=_moment, metavar="DATE", help="Only those delivered before then (UTC).")
    ] = None,
    input: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Only those fed by a URL, digest or product with this in it.")
    ] = None,
    file: Annotated[str | None, typer.Option(metavar="GLOB", help="Only those that hold such a file.")] = None,
    delivery: Annotated[str | None, typer.Option(help="Only those of this delivery.")] = None,
    verify: Annotated[bool, typer.Option("--verify", help="Check each one's files, links and checksums.")] = False,
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Enter the products in the buffer, or at a URL given in place of BLOCK.")
    ] = False,
    json: Json = False,
    cluster: Cluster = False,
    namespace: Namespace = None,
    context: Context = None,
) -> None:
    """Search the delivered products, verify them, or rebuild their catalogue."""
    if product is not None and name is not None:
        raise typer.BadParameter("give PRODUCT or --name, not both")
    search: dict[str, Any] = {"name": product or name, "parameters": parameters(settings) or None, "since": since}
    search |= {"before": before, "input": input, "file": file, "delivery": delivery}
    if rebuild and (verify or any(value is not None for value in search.values())):
        raise typer.BadParameter("it takes a URL, but no search and no --verify", param_hint="--rebuild")
    with session(cluster, namespace, context) as client:
        from skerry_client import NotFound
        from skerry_console.output import err, out
        from skerry_model.refusals import unknown

        if rebuild:
            return _rebuild(client, block, json=json)
        found = client.products(block, **search, brief=verify or product is not None or not json)
        if product is not None and not found:
            names = {each.name for each in client.products(block, brief=True)}
            raise NotFound(f"no {product} matches") if product in names else unknown("product", product, names)
        if verify:
            return _verify(client, found, json=json)
        if product is not None:
            found = client.products(block, name=found[-1].name, delivery=found[-1].delivery)
        if json:
            out.json(found)
        elif product is not None:
            _show(found[0])
        elif found:
            _list(found)
        else:
            err.say("No product matches." if any(search.values()) else "There are no products.")
    return None


def _list(found: list["CatalogueEntry"]) -> None:
    from skerry_console.output import out
    from skerry_model.units import format_bytes

    rows = [(each.block, each.name, each.delivery, format_bytes(each.size), each.location) for each in found]
    out.table(("BLOCK", "PRODUCT", "DELIVERY", "SIZE", "LOCATION"), rows)


def _show(product: "CatalogueEntry") -> None:
    from skerry_console.output import out
    from skerry_model.units import format_bytes

    out.say(f"{product.block}/{product.name}, from run {product.run}, as the delivery {product.delivery}")
    out.say(f"{format_bytes(product.size)} delivered at {product.delivered_at:%F %T} UTC to {product.location}")
    stages = []
    for each in product.provenance.stages:
        notes = [f"{number} {what}" for what in ("kept", "resumed", "dropped") if (number := getattr(each, what))]
        instances = str(each.instances) + (f" ({', '.join(notes)})" if notes else "")
        stages.append((each.stage, instances, *map(", ".join, (each.places, each.reads, each.images))))
    files = [(file.path, format_bytes(file.size), file.sha256) for file in product.files[:_FILES_SHOWN]]
    tables: dict[tuple[str, ...], list[Any]] = {
        ("PARAMETER", "VALUE"): [(key, dumps(value, ensure_ascii=False)) for key, value in product.parameters.items()],
        ("STAGE", "INSTANCES", "PLACES", "READS", "IMAGES"): stages,
        ("DIGEST", "INPUT"): [
            (each.digest, f"{each.product} at {each.url}" if each.product else each.url)
            for each in product.provenance.inputs
        ],
        ("LINK", "TARGET"): [(link.path, link.target) for link in product.links[:_FILES_SHOWN]],
        ("FILE", "SIZE", "SHA-256"): files,
    }
    for header, rows in tables.items():
        if rows:
            out.say("")
            out.table(header, rows)
    for what, count in (("files", product.file_count), ("links", len(product.links))):
        if count > _FILES_SHOWN:
            out.say(f"and {count - _FILES_SHOWN:,} more {what}, which --json lists")


def _verify(client: "Client", found: list["CatalogueEntry"], *, json: bool) -> None:
    from skerry_client import NotFound
    from skerry_console.output import err, out
    from skerry_console.progress import Progress

    if not found:  # a search that matches nothing must not look like a passed check to a script
        raise NotFound("there is no such product to verify")
    with Progress(err).shown() as progress:
        verdicts = [client.verify(each, on_transfer=progress.on_transfer) for each in found]
    if json:
        out.json(verdicts)
    for each in () if json else verdicts:
        for finding in each.faults or ["whole"]:
            (err if each.faults else out).say(f"{each.block}/{each.delivery}/{each.name}: {finding}")
    if any(each.faults for each in verdicts):
        raise typer.Exit(FAILED)


def _rebuild(client: "Client", url: str | None, *, json: bool) -> None:
    from skerry_console.output import err, out

    rebuilt = client.rebuild_catalogue(url)
    if json:
        out.json([rebuilt])
    else:
        out.say("\n".join([*rebuilt.entered, f"Products entered: {len(rebuilt.entered)}"]))
    for location, fault in rebuilt.faults.items():
        err.say(f"{location}: {fault}")
    if rebuilt.faults:
        raise typer.Exit(FAILED)
