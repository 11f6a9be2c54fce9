"""The options that describe a keyword's search, for every command that makes or tracks one."""

from typing import Annotated, Any

import typer

from serpherd_cli.commands.decorators import with_options
from serpherd_cli.commands.options import given

Fields = dict[str, Any]


def search_fields(
    results: Annotated[
        int | None,
        typer.Option(
            "--results", "-n", min=1, max=200, help="How many results.", show_default="10"
        ),
    ] = None,
    language: Annotated[str | None, typer.Option(help="A BCP 47 tag, such as pt-BR.")] = None,
    country: Annotated[str | None, typer.Option(help="A two-letter code, such as BR.")] = None,
    location: Annotated[str | None, typer.Option(help="A city, or a label for --geo.")] = None,
    geo: Annotated[str | None, typer.Option(metavar="LAT,LNG", help="Search from here.")] = None,
    apple: Annotated[bool | None, typer.Option(help="As macOS or iOS.")] = None,
    images: Annotated[bool | None, typer.Option(help="Search images too.")] = None,
    youtube: Annotated[bool | None, typer.Option(help="Search YouTube too.")] = None,
) -> Fields:
    """The API's fields for the options that were given."""
    return given(
        result_num=results,
        language=language,
        country=country,
        location=location,
        geo_location=None if geo is None else _coordinates(geo),
        device_os=None if apple is None else int(apple),
        search_image=images,
        search_youtube=youtube,
    )


def _coordinates(text: str) -> dict[str, float]:
    try:
        lat, lng = map(float, text.split(","))
    except ValueError:
        problem = "must be LAT,LNG, such as 52.52,13.40"
        raise typer.BadParameter(problem, param_hint="--geo") from None
    return {"lat": lat, "lng": lng}


with_search_options = with_options("search", search_fields)
