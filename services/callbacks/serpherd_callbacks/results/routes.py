"""The routes to which workers post results."""

from typing import Any
from urllib.parse import urlsplit

import msgspec
from fastapi import APIRouter, Request, Response

from serpherd_callbacks.lease_tokens import authorise, openapi_parameters
from serpherd_callbacks.results import schemas
from serpherd_callbacks.results.service import ResultRecorder
from serpherd_core.domain.tasks.kinds import KINDS
from serpherd_core.runtime.budget import ByteBudget
from serpherd_core.runtime.dispatches import named_result_url
from serpherd_core.runtime.settings import Settings
from serpherd_core.runtime.vault import Vault
from serpherd_core.web.bodies import MIB, PlainRoute, parse_json, read_body
from serpherd_core.web.problems import invalid, not_found, retry_later

RESULT_LIMIT = 2 * MIB
RESULTS_BYTES = 8 * MIB  # of the bodies in hand at once; the others stay in their sockets
BUFFERED_BYTES = 64 << 10  # the server has read this much of any body already
SILENT_SECONDS = 5
STORED = b'{"stored":true}'


def _openapi() -> dict[str, Any]:
    _, models = msgspec.json.schema_components([schemas.Body])
    schema = models["Body"]
    schema["properties"]["search_data"] = {"anyOf": [models["SearchData"], {"type": "null"}]}
    body = {"required": True, "content": {"application/json": {"schema": schema}}}
    return openapi_parameters("hook_url") | {"requestBody": body}


async def _read(request: Request) -> schemas.Posted:
    try:
        return schemas.read(parse_json(await read_body(request, RESULT_LIMIT, SILENT_SECONDS)))
    except msgspec.ValidationError as error:
        cause, _, where = str(error).partition(" - at `$.")
        raise invalid((where.rstrip("`") or "body", cause[:200])) from None
    except TimeoutError:
        raise retry_later(503, "The body stopped arriving. Post the result again.", 1) from None


def result_routes(settings: Settings, vault: Vault, results: ResultRecorder) -> APIRouter:
    """On the usual paths, and on those that the WEBHOOK_UPDATE_ settings name."""

    memory = ByteBudget(RESULTS_BYTES)

    async def post_result(request: Request) -> Response:
        """Post a task's result. A 2xx means that it is stored; on a 5xx, post it again."""
        task_id, lease_id = authorise(request, vault, "result")
        declared = request.headers.get("content-length", "")
        size = min(int(declared), RESULT_LIMIT) if declared.isdecimal() else RESULT_LIMIT
        async with memory.holding(size if size > BUFFERED_BYTES else 0):
            if not await results.record(task_id, lease_id, await _read(request)):
                raise not_found("task")
        return Response(STORED, media_type="application/json")

    routes = APIRouter(tags=["workers"], route_class=PlainRoute)
    paths = [kind.result_path for kind in KINDS.values()]
    named = (named_result_url(settings, kind) for kind in KINDS.values())
    for path in dict.fromkeys(paths + [urlsplit(url).path for url in named if url]):
        routes.post(path + "/{task_id}", openapi_extra=_openapi())(post_result)
    return routes
