"""`serpherd search`."""

from typing import TYPE_CHECKING, Annotated

import typer

from serpherd_cli.commands import options as o
from serpherd_cli.commands.decorators import client_command
from serpherd_cli.commands.search_options import Fields, with_search_options

if TYPE_CHECKING:
    from serpherd_cli.commands.session import Session


@client_command
@with_search_options
def search(
    session: "Session",
    search: Fields,
    keywords: Annotated[
        list[str] | None, typer.Argument(help="Quote each one that has spaces.", show_default=False)
    ] = None,
    file: Annotated[
        typer.FileBinaryRead | None,
        typer.Option("--file", "-f", help="A list, CSV file or workbook; - is standard input."),
    ] = None,
    encoding: o.Encoding = None,
    engines: o.Engines = None,
    devices: o.Devices = None,
    priority: o.Urgency = None,
    max_age: o.MaxAge = None,
    tags: o.Tags = None,
    webhook: o.Webhook = None,
    wait: o.Wait = True,
    timeout: o.Timeout = None,
) -> None:
    """Search for keywords, from the arguments, a file or standard input."""
    from serpherd_cli.commands.keyword_files import gather

    options = search | o.given(engines=o.names(engines), devices=o.names(devices), tags=tags)
    options |= o.given(priority=priority, max_age=max_age, webhook_url=webhook)
    wanted = gather(keywords or [], file, session.note, encoding)
    with session.busy("Submitting"):
        submitted = session.client.search(wanted, **options)
    session.follow(submitted, wait, timeout)
