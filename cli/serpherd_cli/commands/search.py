"""`serpherd search`."""

from typing import TYPE_CHECKING, Annotated

import typer

from serpherd_cli.commands import wiring as w

if TYPE_CHECKING:
    from serpherd_cli.commands.session import Session


@w.client_command
def search(
    session: "Session",
    keywords: Annotated[
        list[str] | None, typer.Argument(help="Quote each one that has spaces.", show_default=False)
    ] = None,
    file: Annotated[
        typer.FileBinaryRead | None,
        typer.Option("--file", "-f", help="A list, CSV file or workbook; - is standard input."),
    ] = None,
    engines: w.Engines = None,
    devices: w.Devices = None,
    results: w.Results = None,
    language: w.Language = None,
    country: w.Country = None,
    geo: w.Geo = None,
    apple: w.Apple = False,
    images: w.Images = False,
    youtube: w.YouTube = False,
    priority: w.Urgency = None,
    max_age: w.MaxAge = None,
    tags: w.Tags = None,
    webhook: w.Webhook = None,
    wait: w.Wait = True,
    timeout: w.Timeout = None,
) -> None:
    """Search for keywords, from the arguments, a file or standard input."""
    from serpherd_cli.commands.keyword_files import gather

    options = w.given(
        engines=w.names(engines),
        devices=w.names(devices),
        device_os=int(apple),
        result_num=results,
        language=language,
        country=country,
        geo_location=w.place(geo),
        search_image=images,
        search_youtube=youtube,
        priority=priority,
        max_age=max_age,
        tags=tags,
        webhook_url=webhook,
    )
    wanted = gather(keywords or [], file, session.note)
    with session.busy("Submitting"):
        submitted = session.client.search(wanted, **options)
    session.follow(submitted, wait, timeout)
