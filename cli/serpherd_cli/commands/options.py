"""The options that several client commands have."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer


class Priority(StrEnum):
    LOW = "low"
    NORMAL = "normal"
    HIGH = "high"


class Format(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set, so that the API's defaults hold for the rest."""
    return {name: value for name, value in options.items() if value is not None}


def export_format(form: Format, as_json: bool) -> dict[str, Any]:
    return {"format": "jsonl" if as_json else form.value}


def names(options: list[str] | None) -> list[str] | None:
    """`-e google,bing` is the same as `-e google -e bing`."""
    return options and [name.strip() for option in options for name in option.split(",")]


def _many(text: str, *flags: str, default: str | bool = False) -> Any:
    return typer.Option(*flags, help=f"{text} Repeatable.", show_default=default)


Engines = Annotated[list[str] | None, _many("An engine.", "--engine", "-e", default="google")]
Devices = Annotated[
    list[str] | None, _many("desktop or mobile.", "--device", "-d", default="desktop")
]
Tags = Annotated[list[str] | None, _many("A label to filter by later.", "--tag")]
Tag = Annotated[str | None, typer.Option(help="Only those with this label.")]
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
Encoding = Annotated[str | None, typer.Option(help="Of the file.", show_default="detected")]
Cron = Annotated[
    str | None, typer.Option(help="Five cron fields, or @hourly and such.", show_default="@daily")
]
Timezone = Annotated[str | None, typer.Option(help="Of the schedule.", show_default="UTC")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
Active = Annotated[bool | None, typer.Option("--resume/--pause", show_default=False)]
ProjectId = Annotated[str | None, typer.Option("--project", "-p", help="A project's id.")]
Since = Annotated[str | None, typer.Option(help="A day or a time in UTC, such as 2026-01-31.")]
Until = Annotated[str | None, typer.Option(help="The last day or time to include.")]
