"""Where a worker posts a task's result and asks for a proxy. Tokens are added when sending."""

from functools import lru_cache, partial
from urllib.parse import quote

from serpherd_core.domain.tasks.task import Task
from serpherd_core.runtime.settings import Settings

PROXIES = "/proxy"

_quoted = lru_cache(maxsize=256)(partial(quote, safe=""))


def result_url(settings: Settings, task: Task) -> str:
    kind = task.kind
    base = getattr(settings, kind.result_setting) or settings.callbacks_url + kind.result_path
    return f"{base}/{task.id}?hook_url={_quoted(task.request.options.webhook_url or '')}"


def proxy_url(settings: Settings, task: Task) -> str:
    return f"{settings.callbacks_url}{PROXIES}/{task.id}"
