"""`serpherd worker check`."""

from typing import Annotated

import typer

from serpherd_cli.worker.options import Secret, Slots, http_url, plain_start_errors, valid_secret

COLOURS = {"ok": "green", "failed": "red", "skipped": "yellow"}


def check(
    url: Annotated[str | None, typer.Argument(help="The worker: a base URL, or host:port.")] = None,
    pull: Annotated[
        bool, typer.Option("--pull", help="Wait for a worker that connects to the check.")
    ] = False,
    secret: Secret = "",
    slots: Slots = 10,
    engine: Annotated[str, typer.Option(help="The engine to send a keyword task for.")] = "google",
    host: Annotated[
        str, typer.Option(help="This machine's address, as the worker reaches it.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(help="The port to take results on; 0 is any.", min=0, max=65535)
    ] = 0,
    timeout: Annotated[int, typer.Option(help="Seconds to wait for a result.", min=1)] = 30,
) -> None:
    """Test an idle worker, in any language, against the protocol. Exits 1 if it breaks a rule."""
    import asyncio

    from serpherd_worker.check.checks import ProtocolChecks
    from serpherd_worker.check.fake_master import fake_master

    if bool(url) == pull:
        raise typer.BadParameter("give either the worker's address or --pull", param_hint="URL")
    url = http_url(url if "://" in url else f"http://{url}") if url else None

    async def count_failures() -> int:
        failures = 0
        async with fake_master(url, valid_secret(secret), host, port) as master:
            if pull:
                typer.echo(f"Waiting {timeout} s for a worker to connect to {master.url}", err=True)
            async for finding in ProtocolChecks(master, slots, engine, timeout).run():
                failures += finding.verdict == "failed"
                verdict = typer.style(f"{finding.verdict:8}", fg=COLOURS[finding.verdict])
                note = "".join(filter(str.isprintable, finding.note))
                typer.echo(f"{verdict}{finding.rule}{': ' if note else ''}{note}")
        return failures

    with plain_start_errors(host, port):
        failures = asyncio.run(count_failures())
    typer.echo(f"{failures} of the checks failed." if failures else "No check failed.")
    raise typer.Exit(1 if failures else 0)
