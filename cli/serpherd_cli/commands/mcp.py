"""`serpherd mcp`."""

from typing import TYPE_CHECKING, Annotated

import typer

from serpherd_cli.commands.decorators import client_command

if TYPE_CHECKING:
    from serpherd_cli.commands.session import Session


@client_command
def mcp(
    session: "Session",
    timeout: Annotated[float, typer.Option(min=0, help="Seconds to wait for a result.")] = 50,
) -> None:
    """Serve searches, link checks and reports to an assistant, by MCP on standard input."""
    from serpherd_cli.mcp_server import server

    server(session.client, timeout).run("stdio")
