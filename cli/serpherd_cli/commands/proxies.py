"""`serpherd proxies`."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from serpherd_cli.commands import options as o
from serpherd_cli.commands.decorators import group, subcommand

if TYPE_CHECKING:
    from serpherd.models import Proxy
    from serpherd_cli.commands.session import Session

app = group("The proxies that workers are given.")

Scheme = StrEnum("Scheme", "http https socks5")
COLUMNS = ("Id", "Proxy", "User", "Active", "Success", "Captcha", "Resting for")


def _row(proxy: "Proxy") -> tuple[object, ...]:
    from serpherd_cli.commands.tables import percent

    return (
        *(proxy.id, f"{proxy.scheme}://{proxy.host}:{proxy.port}", proxy.username, proxy.is_active),
        *(percent(proxy.success_rate), percent(proxy.captcha_rate)),
        [rest.site for rest in proxy.resting] or None,
    )


@subcommand(app, "list")
def list_proxies(session: "Session") -> None:
    """Each proxy and how it has fared."""
    advice = "There are no proxies, so workers connect directly. See `serpherd proxies import`."
    session.listing(session.client.proxies(), COLUMNS, _row, advice)


@subcommand(app, "import")
def import_list(
    session: "Session",
    file: Annotated[
        typer.FileBinaryRead, typer.Argument(help="One proxy to a line; - is standard input.")
    ],
    scheme: Annotated[
        Scheme | None, typer.Option(help="For lines that name none.", show_default="http")
    ] = None,
    encoding: o.Encoding = None,
) -> None:
    """Add proxies from a list, which keeps their passwords off the command line."""
    content = file.read()
    with session.busy("Importing"):
        done = session.client.import_proxies(content, **o.given(scheme=scheme, encoding=encoding))
    session.record(
        done, ("Added", done.created), ("Updated", done.updated), ("Encoding", done.encoding)
    )


@subcommand(app, "edit")
def edit(
    session: "Session", proxy_id: int, active: Annotated[bool, typer.Option("--active/--inactive")]
) -> None:
    """Switch a proxy on or off."""
    proxy = session.client.change_proxy(proxy_id, is_active=active)
    session.record(proxy, *zip(COLUMNS, _row(proxy), strict=True))


@subcommand(app, "remove")
def remove(session: "Session", proxy_id: int, yes: o.Yes = False) -> None:
    """Delete a proxy and its record."""
    session.confirm(f"Delete proxy {proxy_id}?", yes)
    session.client.delete_proxy(proxy_id)
