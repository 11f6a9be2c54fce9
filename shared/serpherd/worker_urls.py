"""Where a worker posts a task's result and asks for a proxy. Tokens are added when sending."""

from functools import lru_cache
from urllib.parse import quote

from serpherd.rules.queries import KeywordQuery
from serpherd.rules.task import Task
from serpherd.settings import Settings

SEARCH_RESULTS = "/results/search"
ANCHOR_RESULTS = "/results/anchor-text"
PROXIES = "/proxy"


@lru_cache(maxsize=256)
def _quoted(url: str) -> str:
    return quote(url, safe="")


def result_url(settings: Settings, task: Task) -> str:
    if isinstance(task.request.query, KeywordQuery):
        base = settings.search_result_url or settings.callbacks_url + SEARCH_RESULTS
    else:
        base = settings.anchor_result_url or settings.callbacks_url + ANCHOR_RESULTS
    return f"{base}/{task.id}?hook_url={_quoted(task.request.options.webhook_url or '')}"


def proxy_url(settings: Settings, task: Task) -> str:
    return f"{settings.callbacks_url}{PROXIES}/{task.id}"
