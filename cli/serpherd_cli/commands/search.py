"""`serpherd search`."""

from typing import TYPE_CHECKING, Annotated

import typer

from serpherd_cli.commands import wiring as w

if TYPE_CHECKING:
    from serpherd_cli.commands.session import Session


def _place(text: str | None) -> dict[str, float] | None:
    if text is None:
        return None
    try:
        lat, lng = map(float, text.split(","))
    except ValueError:
        raise typer.BadParameter(
            "must be LAT,LNG, such as 52.52,13.40", param_hint="--geo"
        ) from None
    return {"lat": lat, "lng": lng}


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
    geo: Annotated[str | None, typer.Option(metavar="LAT,LNG", help="Search from here.")] = None,
    apple: Annotated[bool, typer.Option("--apple", help="As macOS or iOS.")] = False,
    images: Annotated[bool, typer.Option("--images", help="Search images too.")] = False,
    youtube: Annotated[bool, typer.Option("--youtube", help="Search YouTube too.")] = False,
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
        geo_location=_place(geo),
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
