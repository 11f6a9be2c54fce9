"""The bundled worker: the crawler and the keyword back ends, on the worker library."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from serpherd_worker.crawl.anchors import find_anchors
from serpherd_worker.crawl.crawler import Budget
from serpherd_worker.egress import Egress
from serpherd_worker.protocol import AnchorTask, Result, Task
from serpherd_worker.search.backend import Backend
from serpherd_worker.search.keywords import KeywordSearch
from serpherd_worker.search.local import Local
from serpherd_worker.search.openserp import OpenSerp
from serpherd_worker.search.searxng import Searxng
from serpherd_worker.search.serpapi import SerpApi
from serpherd_worker.server import Worker


@dataclass(frozen=True)
class Options:
    secret: str = field(repr=False)
    slots: int = 10
    budget: Budget = field(default_factory=Budget)
    local_site: str | None = None
    openserp: str | None = None
    searxng: str | None = None
    serpapi_key: str | None = field(default=None, repr=False)
    serpapi_url: str = "https://serpapi.com"
    direct: bool = True
    best_effort: bool = False


@contextmanager
def bundled_worker(options: Options) -> Iterator[Worker]:
    local = Local(options.local_site, options.budget) if options.local_site else None
    backends: list[Backend] = [local] if local else []
    keywords = KeywordSearch([*backends, *_remote_backends(options)], options.best_effort)

    async def refuse(task: Task) -> str | None:
        return None if isinstance(task, AnchorTask) else await keywords.refusal(task)

    async def handle(task: Task, egress: Egress) -> Result:
        if isinstance(task, AnchorTask):
            return await find_anchors(task, egress, options.budget)
        return await keywords.run(task, egress)

    try:
        yield Worker(handle, secret=options.secret, slots=options.slots, refuse=refuse)
    finally:
        if local:
            local.close()


def _remote_backends(options: Options) -> Iterator[Backend]:
    """In order of preference: the operator's own servers, the paid one, then scraping."""
    if options.openserp:
        yield OpenSerp(options.openserp)
    if options.searxng:
        yield Searxng(options.searxng)
    if options.serpapi_key:
        yield SerpApi(options.serpapi_key, options.serpapi_url)
    if options.direct:
        # Imported only when wanted: ddgs loads lxml and a browser's TLS stack.
        from serpherd_worker.search.direct import Direct

        yield Direct()
