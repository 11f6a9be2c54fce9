"""`serpherd servers` and `serpherd engines`."""

from typing import TYPE_CHECKING, Annotated

import typer

from serpherd_cli.commands import options as o
from serpherd_cli.commands.decorators import group, subcommand

if TYPE_CHECKING:
    from serpherd.models import Engine, Server, ServerWithSecret
    from serpherd_cli.commands.session import Session

servers = group("Add, change and drain the servers that workers run on.")
engines = group("Limit how fast each engine is searched.")

Name = Annotated[str | None, typer.Option(show_default="its address")]
Serves = Annotated[
    list[str] | None,
    typer.Option(help="An engine, anchor_text, or all. Repeatable.", show_default="all"),
]
COLUMNS = ("Id", "Name", "Address", "Health", "Active", "Busy", "Weight", "Share", "Serves")


def row(server: "Server") -> tuple[object, ...]:
    from serpherd_cli.commands.tables import percent, status

    return (
        *(server.id, server.name, server.ip, status(server.health), server.is_active),
        f"{server.current_process}/{server.limit_process}",
        *(server.weight, percent(server.share), server.serves or "all"),
    )


def _one(session: "Session", server: "Server") -> None:
    session.record(server, *zip(COLUMNS, row(server), strict=True))


def _with_secret(session: "Session", server: "ServerWithSecret") -> None:
    session.record(server, ("Id", server.id), ("Name", server.name), ("Secret", server.secret))
    session.note("Give the secret to the worker as SERPHERD_WORKER_SECRET. It is shown only now.")


def _serving(options: list[str] | None) -> dict[str, list[str] | None]:
    serves = o.names(options)
    return {"serves": None if serves == ["all"] else serves} if serves else {}


@subcommand(servers, "list")
def list_servers(session: "Session") -> None:
    """Each server's health, slots and recent share of the tasks."""
    advice = "There are no servers. Add one with `serpherd servers add`."
    session.listing(session.client.servers(), COLUMNS, row, advice)


@subcommand(servers, "add")
def add(
    session: "Session",
    address: Annotated[str, typer.Argument(help="The worker: a base URL, or host:port.")],
    name: Name = None,
    slots: Annotated[int, typer.Option(help="Tasks that it runs at once.")] = 10,
    priority: Annotated[bool, typer.Option("--priority", help="Weight 5 instead of 2.")] = False,
    active: Annotated[bool, typer.Option("--active/--inactive")] = True,
    serves: Serves = None,
) -> None:
    """Register a worker, and print its secret."""
    fields = o.given(ip=address, name=name, limit_process=slots, **_serving(serves))
    added = session.client.add_server(is_active=active, is_priority=priority, **fields)
    _with_secret(session, added)


@subcommand(servers, "edit")
def edit(
    session: "Session",
    server_id: int,
    address: str | None = None,
    name: str | None = None,
    slots: int | None = None,
    priority: Annotated[bool | None, typer.Option("--priority/--standard")] = None,
    active: Annotated[bool | None, typer.Option("--active/--inactive")] = None,
    serves: Serves = None,
) -> None:
    """Change a server."""
    fields = o.given(ip=address, name=name, limit_process=slots)
    fields |= o.given(is_priority=priority, is_active=active) | _serving(serves)
    _one(session, session.client.change_server(server_id, **fields))


@subcommand(servers, "drain")
def drain(session: "Session", server_id: int) -> None:
    """Send it no more tasks. Those that it holds run to their end."""
    _one(session, session.client.change_server(server_id, is_active=False))


@subcommand(servers, "new-secret")
def new_secret(session: "Session", server_id: int) -> None:
    """Replace its secret. The old one stops working at once."""
    _with_secret(session, session.client.replace_server_secret(server_id))


@subcommand(servers, "remove")
def remove(session: "Session", server_id: int, yes: o.Yes = False) -> None:
    """Delete a server."""
    session.confirm(f"Delete server {server_id}?", yes)
    session.client.delete_server(server_id)


def _pace(engine: "Engine") -> tuple[str, object]:
    return engine.name, {None: "no limit", 0: "paused"}.get(engine.per_minute, engine.per_minute)


@subcommand(engines, "list")
def list_engines(session: "Session") -> None:
    """Each engine and its limit."""
    session.listing(session.client.engines(), ("Engine", "Tasks a minute"), _pace)


@subcommand(engines, "limit")
def limit(
    session: "Session",
    engine: str,
    per_minute: Annotated[str, typer.Argument(help="A number; 0 pauses it, and none lifts it.")],
) -> None:
    """Limit how many of an engine's tasks start each minute, over the whole fleet."""
    if not per_minute.isdecimal() and per_minute.lower() != "none":
        raise typer.BadParameter('must be a whole number, or "none"', param_hint="PER_MINUTE")
    changed = session.client.limit_engine(
        engine, int(per_minute) if per_minute.isdecimal() else None
    )
    session.record(changed, _pace(changed))
