"""What all client commands share: how they find the API, `--json`, and their exit codes."""

import inspect
from collections.abc import Callable
from enum import IntEnum, StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

CONNECTION = "Connection"


class Exit(IntEnum):
    FAILED = 1  # a task failed or was cancelled, or a file could not be written
    USAGE = 2  # the command or the request is wrong
    UNREACHABLE = 3
    DENIED = 4
    TIMED_OUT = 5


class Priority(StrEnum):
    LOW = "low"
    NORMAL = "normal"
    HIGH = "high"


class Format(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"


def _shared(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")] = False,
    url: Annotated[
        str | None,
        typer.Option(
            help="The API, with its key in SERPHERD_API_KEY.",
            show_default="$SERPHERD_URL",
            rich_help_panel=CONNECTION,
        ),
    ] = None,
    data_dir: Annotated[
        Path | None,
        typer.Option(
            help="The folder of a `serpherd up` on this machine.",
            show_default="$SERPHERD_DATA_DIR, or the usual one",
            rich_help_panel=CONNECTION,
        ),
    ] = None,
) -> None:
    """Its parameters are added to every client command."""


def client_command(body: Callable[..., None]) -> Callable[..., None]:
    """Make a command of a function whose first parameter is a `Session`."""

    def command(as_json: bool, url: str | None, data_dir: Path | None, **given: Any) -> None:
        from serpherd_cli.commands.connection import open_session

        with open_session(url, data_dir, as_json) as session:
            body(session, **given)

    return with_options(command, body, _shared)


def with_options(
    command: Callable[..., None], body: Callable[..., None], shared: Callable[..., object]
) -> Callable[..., None]:
    """Shows `command` to Typer with the parameters of `body` after its first, and of `shared`."""
    _, *own = inspect.signature(body).parameters.values()
    parameters = [*own, *inspect.signature(shared).parameters.values()]
    vars(command)["__signature__"] = inspect.Signature(parameters)
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    command.__name__, command.__doc__ = body.__name__, body.__doc__
    return command


def group(text: str) -> typer.Typer:
    return typer.Typer(help=text, no_args_is_help=True)


def subcommand(app: typer.Typer, name: str) -> Callable[[Callable[..., None]], object]:
    return lambda body: app.command(name)(client_command(body))


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set, so that the API's defaults hold for the rest."""
    return {name: value for name, value in options.items() if value is not None}


def export_format(form: Format, as_json: bool) -> dict[str, Any]:
    return {"format": "jsonl" if as_json else form.value}


def names(options: list[str] | None) -> list[str] | None:
    """`-e google,bing` is the same as `-e google -e bing`."""
    return options and [name.strip() for option in options for name in option.split(",")]


def place(text: str | None) -> dict[str, float] | None:
    if text is None:
        return None
    try:
        lat, lng = map(float, text.split(","))
    except ValueError:
        raise typer.BadParameter(
            "must be LAT,LNG, such as 52.52,13.40", param_hint="--geo"
        ) from None
    return {"lat": lat, "lng": lng}


def _many(text: str, *flags: str, default: str | bool = False) -> Any:
    return typer.Option(*flags, help=f"{text} Repeatable.", show_default=default)


Engines = Annotated[list[str] | None, _many("An engine.", "--engine", "-e", default="google")]
Devices = Annotated[
    list[str] | None, _many("desktop or mobile.", "--device", "-d", default="desktop")
]
Tags = Annotated[list[str] | None, _many("A label to filter by later.", "--tag")]
Tag = Annotated[str | None, typer.Option(help="Only those with this label.")]
Results = Annotated[
    int | None, typer.Option("--results", "-n", help="How many results.", show_default="10")
]
Language = Annotated[str | None, typer.Option(help="A BCP 47 tag, such as pt-BR.")]
Country = Annotated[str | None, typer.Option(help="A two-letter code, such as BR.")]
Geo = Annotated[str | None, typer.Option(metavar="LAT,LNG", help="Search from here.")]
Apple = Annotated[bool, typer.Option("--apple", help="As macOS or iOS.")]
Images = Annotated[bool, typer.Option("--images", help="Search images too.")]
YouTube = Annotated[bool, typer.Option("--youtube", help="Search YouTube too.")]
Urgency = Annotated[Priority | None, typer.Option(case_sensitive=False, show_default="normal")]
MaxAge = Annotated[
    int | None, typer.Option(help="The oldest cached result to accept, in seconds. 0 is fresh.")
]
Webhook = Annotated[str | None, typer.Option(metavar="URL", help="Where to send webhooks.")]
Wait = Annotated[bool, typer.Option(help="Wait for the results, and print them.")]
Timeout = Annotated[
    float | None, typer.Option(min=0, help="Stop waiting after this many seconds, and exit 5.")
]
Limit = Annotated[int, typer.Option(min=1, help="The most rows to show.")]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="A file.", show_default="standard output")
]
AsFormat = Annotated[Format, typer.Option("--format", case_sensitive=False)]
Cron = Annotated[
    str | None, typer.Option(help="Five cron fields, or @hourly and such.", show_default="@daily")
]
Timezone = Annotated[str | None, typer.Option(help="Of the schedule.", show_default="UTC")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
Active = Annotated[bool | None, typer.Option("--resume/--pause", show_default=False)]
