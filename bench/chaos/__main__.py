"""`./run chaos`"""

import asyncio
import logging
import os
import shutil
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from bench.chaos.faults import TARGETS
from bench.chaos.run import ChaosPlan, run

EXAMPLES = 5


def main(
    seed: int = 1,
    tasks: Annotated[int, typer.Option(min=1)] = 10_000,
    faults: Annotated[int, typer.Option("--faults", "--kills", min=len(TARGETS))] = 36,
    full_disk: Annotated[
        float | None,
        typer.Option(min=0, help="Seconds for which the disk is full.", show_default="30 as root"),
    ] = None,
    cluster: Annotated[
        bool,
        typer.Option(
            "--cluster", help="Run on three nodes of MongoDB and of RabbitMQ, then on shards."
        ),
    ] = False,
) -> None:
    """Kill and freeze services and stores under load. Exits 1 if a promise is broken."""
    logging.getLogger("serpherd_cli").setLevel(logging.ERROR)  # each restart is a warning
    logging.getLogger("aiormq").setLevel(logging.CRITICAL)
    if full_disk is None and not (full_disk := 30 * (os.geteuid() == 0 and not cluster)):
        typer.echo("The disk will not be filled; see --full-disk.")
    plan = ChaosPlan(seed, tasks, faults, full_disk)
    plans = (
        [plan._replace(stores="replicas"), plan._replace(stores="shards")] if cluster else [plan]
    )
    results = list(map(passes, plans))
    raise typer.Exit(0 if all(results) else 1)


def passes(plan: ChaosPlan) -> bool:
    """It keeps the logs of a run that broke a promise or logged an error."""
    folder = Path(tempfile.mkdtemp(prefix="serpherd-chaos-"))
    typer.echo(f"{plan}. Logs are in {folder / 'logs'}.")
    report = asyncio.run(run(folder, plan, typer.echo))
    typer.echo()
    for name, figure in report.figures.items():
        typer.echo(f"{name:<26}{figure}")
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
    return not report.violations


if __name__ == "__main__":
    typer.run(main)
