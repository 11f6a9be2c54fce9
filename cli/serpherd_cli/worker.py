"""`serpherd worker` and `serpherd worker check`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any
from urllib.parse import urlsplit

import typer

app = typer.Typer(
    help="Run the bundled worker, or check any worker against the protocol.",
    pretty_exceptions_show_locals=False,
)
COLOURS = {"ok": "green", "failed": "red", "skipped": "yellow"}


def _option(name: str, text: str, *flags: str, **more: Any) -> Any:
    return typer.Option(*flags, envvar=f"SERPHERD_WORKER_{name}", help=text, **more)


def _http_url(url: str | None) -> str | None:
    if url is not None:
        try:
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError
        except ValueError:
            raise typer.BadParameter("must be a URL such as http://127.0.0.1:8080") from None
    return url


def _url_option(name: str, text: str) -> Any:
    return _option(name, text, metavar="URL", callback=_http_url)


Secret = Annotated[str, _option("SECRET", "The whsec_... that POST /servers returned. Required.")]
Slots = Annotated[int, _option("SLOTS", "How many tasks the worker runs at once.", min=1)]


@app.callback(invoke_without_command=True)
def run(
    context: typer.Context,
    secret: Secret = "",
    host: Annotated[str, _option("HOST", "The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, _option("PORT", "The port to listen on.", min=0, max=65535)] = 8100,
    slots: Slots = 10,
    local_site: Annotated[
        str | None, _url_option("LOCAL_SITE", "A site to crawl and search as the engine `local`.")
    ] = None,
    openserp: Annotated[str | None, _url_option("OPENSERP", "An OpenSERP server.")] = None,
    searxng: Annotated[str | None, _url_option("SEARXNG", "A SearXNG server.")] = None,
    serpapi_key: Annotated[
        str | None, _option("SERPAPI_KEY", "A SerpApi key, for mobile and located results.")
    ] = None,
    serpapi_url: Annotated[
        str, _url_option("SERPAPI_URL", "Where SerpApi is.")
    ] = "https://serpapi.com",
    no_direct: Annotated[
        bool, _option("NO_DIRECT", "Scrape no engine directly.", "--no-direct")
    ] = False,
    best_effort: Annotated[
        bool,
        _option("BEST_EFFORT", "Leave out what no back end can do, and say so.", "--best-effort"),
    ] = False,
    max_pages: Annotated[int, _option("MAX_PAGES", "A crawl's budget of pages.", min=1)] = 200,
    max_seconds: Annotated[int, _option("MAX_SECONDS", "A crawl's budget of time.", min=1)] = 60,
) -> None:
    if context.invoked_subcommand:
        return
    from serpherd_worker.bundled import Options, bundled_worker
    from serpherd_worker.crawl.crawler import Budget

    options = Options(
        secret=_valid(secret),
        slots=slots,
        budget=Budget(max_pages, max_seconds),
        local_site=local_site,
        openserp=openserp,
        searxng=searxng,
        serpapi_key=serpapi_key,
        serpapi_url=serpapi_url,
        direct=not no_direct,
        best_effort=best_effort,
    )
    with _starting(host, port), bundled_worker(options) as worker:
        worker.run(host, port)


@app.command()
def check(
    url: Annotated[str, typer.Argument(help="The worker: a base URL, or host:port.")],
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

    from serpherd_worker.check.checks import Checks
    from serpherd_worker.check.master import playing_master

    url = _http_url(url if "://" in url else f"http://{url}") or url

    async def count_failures() -> int:
        failures = 0
        async with playing_master(url, _valid(secret), host, port) as master:
            async for finding in Checks(master, slots, engine, timeout).run():
                failures += finding.verdict == "failed"
                verdict = typer.style(f"{finding.verdict:8}", fg=COLOURS[finding.verdict])
                note = "".join(filter(str.isprintable, finding.note))
                typer.echo(f"{verdict}{finding.rule}{': ' if note else ''}{note}")
        return failures

    with _starting(host, port):
        failures = asyncio.run(count_failures())
    typer.echo(f"{failures} of the checks failed." if failures else "No check failed.")
    raise typer.Exit(1 if failures else 0)


def _valid(secret: str) -> str:
    from serpherd_worker.server import verifier

    try:
        verifier(secret)
    except ValueError as error:
        raise typer.BadParameter(
            str(error), param_hint="--secret or SERPHERD_WORKER_SECRET"
        ) from None
    return secret


@contextmanager
def _starting(host: str, port: int) -> Iterator[None]:
    from serpherd.settings import SettingsError

    try:
        yield
    except SettingsError as error:
        typer.echo(error, err=True)
        raise typer.Exit(2) from None
    except OSError as error:
        advice = "Choose another --host or --port."
        typer.echo(f"Cannot listen on {host}:{port}: {error.strerror}. {advice}", err=True)
        raise typer.Exit(1) from None
