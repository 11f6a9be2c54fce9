"""`serpherd worker read` and `worker try`: one saved page, or one search, with no stack."""

import json
from collections.abc import Callable
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated
from urllib.parse import unquote, urlsplit

import typer

from serpherd_cli.commands.search_options import Fields, with_search_options
from serpherd_cli.worker import options as o

if TYPE_CHECKING:
    from serpherd_worker import Proxy, Result
    from serpherd_worker.bundled import WorkerOptions

TRY_SECONDS = 300
VERDICTS = {1: "Results", -2: "No results", -3: "Blocked", -1: "Error"}


class Device(StrEnum):
    DESKTOP = "desktop"
    MOBILE = "mobile"


Engine = Annotated[str, typer.Option("--engine", "-e", help="The engine.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]


def _device(text: str) -> object:
    return typer.Option("--device", "-d", case_sensitive=False, help=text)


def read(
    file: Annotated[
        typer.FileBinaryRead, typer.Argument(help="Plain or gzipped; - is standard input.")
    ],
    engine: Engine = "google",
    device: Annotated[Device, _device("Either is recognised from the page.")] = Device.DESKTOP,
    images: Annotated[bool, typer.Option("--images", help="It is a page of images.")] = False,
    as_json: AsJson = False,
) -> None:
    """Read a saved result page, with no network and no browser. Exits 0 if it could be judged."""
    from serpherd_worker.serp.readers import IMAGE_READERS
    from serpherd_worker.trial import read_page

    engine = o.scraped_engine(engine, "--engine")
    if images and engine not in IMAGE_READERS:
        problem = f"the worker reads images only from {', '.join(IMAGE_READERS)}."
        raise typer.BadParameter(problem, param_hint="--images")
    try:
        result = read_page(file.read(), engine, images)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="FILE") from None
    _show(result, as_json)


@o.with_backends
@with_search_options
def try_search(
    backends: Callable[[], "WorkerOptions"],
    search: Fields,
    keyword: Annotated[str, typer.Argument(help="Quote it if it has spaces.")],
    engine: Engine = "google",
    device: Annotated[Device, _device("What to search as.")] = Device.DESKTOP,
    proxy: Annotated[
        str | None, o.option("PROXY", "Such as socks5://user:password@host:1080.", metavar="URL")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make one real search, with no stack. Exits 1 unless the engine answered it."""
    import asyncio

    from serpherd_core.runtime import clock, logs
    from serpherd_worker import KeywordTask, Status
    from serpherd_worker.trial import search_once

    if not keyword.strip():
        raise typer.BadParameter("must not be blank", param_hint="KEYWORD")
    task = KeywordTask.model_validate(
        dict.fromkeys(("task_id", "lease_id", "webhook_url"), "")
        | {"deadline": clock.from_now(TRY_SECONDS), "keyword": keyword}
        | {"engine": engine.lower(), "device": device.value, **search}
    )
    logs.configure("worker", "warning")
    backend, result = asyncio.run(search_once(task, backends(), _proxy(proxy) if proxy else None))
    typer.echo(f"Back end: {backend}" if backend else "No back end can do this search.", err=True)
    _show(result, as_json)
    raise typer.Exit(0 if result.status in (Status.SUCCESS, Status.NOT_FOUND) else 1)


def _proxy(url: str) -> "Proxy":
    from serpherd_worker import Proxy

    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        login = {"username": parts.username, "password": parts.password}
        address = {"scheme": parts.scheme, "host": parts.hostname, "port": parts.port}
        return Proxy.model_validate(address | {k: v and unquote(v) for k, v in login.items()})
    except ValueError:
        problem = "must be http://, https:// or socks5://, then [user:password@]host:port"
        raise typer.BadParameter(problem, param_hint="--proxy") from None


def _show(result: "Result", as_json: bool) -> None:
    from serpherd_cli.commands import tables

    data = result.search_data
    if as_json:
        print(
            json.dumps({"result_status": result.status, "search_data": data, "error": result.error})
        )
        return
    out = tables.standard_output()
    verdict = f"{VERDICTS[result.status]} (result_status {result.status})."
    out.print(tables.plain(f"{verdict} {result.error or ''}".strip(), "bold"), soft_wrap=True)
    for table in tables.result_tables(data):
        out.print("", table)
    if data and (ignored := data.get("ignored")):
        out.print(tables.plain(f"Not applied: {', '.join(ignored)}"))
    if data and (used := data.get("bytes_used")):
        out.print(tables.plain(f"Traffic: {used:,} bytes"))
