"""`./run chaos`"""

import asyncio
import logging
import shutil
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from bench.chaos.faults import TARGETS
from bench.chaos.run import run

EXAMPLES = 5


def main(
    seed: int = 1,
    tasks: Annotated[int, typer.Option(min=1)] = 10_000,
    kills: Annotated[int, typer.Option(min=len(TARGETS))] = 36,
) -> None:
    """Kill services and stores under load. Exits 1, and keeps the logs, if a promise is broken."""
    logging.getLogger("serpherd_cli").setLevel(logging.ERROR)  # each restart is a warning
    folder = Path(tempfile.mkdtemp(prefix="serpherd-chaos-"))
    typer.echo(f"Seed {seed}: {tasks} tasks, {kills} kills. Logs are in {folder / 'logs'}.")
    report = asyncio.run(run(folder, seed, tasks, kills, typer.echo))

    typer.echo()
    for name, figure in report.figures.items():
        typer.echo(f"{name:<24}{figure}")
    for line, count in report.logged_errors.most_common():
        typer.echo(f"logged {count} times: {line}")
    for kind, cases in report.violations.items():
        typer.echo(f"\nVIOLATION, {len(cases)} times: {kind}")
        typer.echo("\n".join(f"  {case}" for case in cases[:EXAMPLES]))
    if not report.violations:
        typer.echo("\nNo violations.")
    if report.violations or report.logged_errors:
        typer.echo(f"Kept {folder}.")
    else:
        shutil.rmtree(folder)
    raise typer.Exit(1 if report.violations else 0)


if __name__ == "__main__":
    typer.run(main)
