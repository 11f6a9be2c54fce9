"""Turns functions into commands, with the options that several commands share."""

import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any

import typer

CONNECTION = "Connection"

Command = Callable[..., None]


def _connection_options(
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
) -> AbstractContextManager[Any]:
    from serpherd_cli.commands.connection import open_session

    return open_session(url, data_dir, as_json)


def with_options(
    name: str, options: Callable[..., object], lazily: bool = False
) -> Callable[[Command], Command]:
    """Replaces the parameter `name` with those of `options`, and gives it that function's result.

    `lazily` gives it a function that makes the result.
    """
    added = inspect.signature(options).parameters

    def decorate(body: Command) -> Command:
        @wraps(body)
        def command(**given: Any) -> None:
            make = partial(options, **{each: given.pop(each) for each in added})
            body(**given, **{name: make if lazily else make()})

        own = (each for each in inspect.signature(body).parameters.values() if each.name != name)
        parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *added.values())]
        vars(command)["__signature__"] = inspect.Signature(parameters)
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        return command

    return decorate


def client_command(body: Command) -> Command:
    """Makes a command of a function that has a parameter `session`."""

    @with_options("session", _connection_options)
    @wraps(body)
    def command(session: AbstractContextManager[Any], **given: Any) -> None:
        with session as opened:
            body(session=opened, **given)

    return command


def group(text: str) -> typer.Typer:
    return typer.Typer(help=text, no_args_is_help=True)


def subcommand(app: typer.Typer, name: str) -> Callable[[Command], object]:
    return lambda body: app.command(name)(client_command(body))
