"""`serpherd demo`. The rest of this package is imported only when the command runs."""

from typing import Annotated

import typer


def demo(
    keep: Annotated[
        bool, typer.Option("--keep", help="Stay up afterwards, with a console to look around in.")
    ] = False,
) -> None:
    """Show the main job on a temporary stack, offline. Exits 0 only if every result arrived."""
    from serpherd_cli.demo.runner import run_demo

    raise typer.Exit(run_demo(keep))
