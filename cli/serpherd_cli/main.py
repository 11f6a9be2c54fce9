"""The `serpherd` command. Commands import what they need when run, so that `--help` is quick."""

import typer

from serpherd_cli import operate, up, worker

app = typer.Typer(
    help="Serpherd: a self-hosted master API for search scraping.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

RUN, OPERATE = "Run Serpherd", "Operate the stores"

app.command(rich_help_panel=RUN)(up.up)
app.command(rich_help_panel=RUN)(operate.run)
app.add_typer(worker.app, name="worker", rich_help_panel=RUN)
app.command(rich_help_panel=OPERATE)(operate.migrate)
app.command(rich_help_panel=OPERATE)(operate.replay)
app.command(rich_help_panel=OPERATE)(operate.audit)
app.add_typer(operate.parked, name="parked", rich_help_panel=OPERATE)


def main() -> None:
    app(prog_name="serpherd")
