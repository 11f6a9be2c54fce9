"""The routes that workers call. A token that names one lease is their only credential."""

from typing import Any
from urllib.parse import urlsplit

import msgspec
from fastapi import APIRouter, Request, Response

from serpherd import clock, worker_urls
from serpherd.stores.backbone import Backbone
from serpherd.vault import Purpose
from serpherd.web.bodies import MIB, parse_json, read_body
from serpherd.web.problems import ProblemError, invalid, not_found, retry_later
from serpherd_callbacks import payloads
from serpherd_callbacks.handout import Denied, Handout, LeaseEnded
from serpherd_callbacks.proxies import Proxy
from serpherd_callbacks.results import Result, Results

RESULT_LIMIT = 2 * MIB
STORED = b'{"stored":true}'


def _described(*names: str, body: bool = False) -> dict[str, Any]:
    """OpenAPI for a route that reads its own request, since it runs once for every task."""
    text = {"schema": {"type": "string"}}
    parameters = [{"name": "task_id", "in": "path", "required": True, **text}]
    parameters += [{"name": n, "in": "query", "required": n == "token", **text} for n in names]
    if not body:
        return {"parameters": parameters}
    _, models = msgspec.json.schema_components([payloads.Body])
    schema = models["Body"]
    schema["properties"]["search_data"] = {"anyOf": [models["SearchData"], {"type": "null"}]}
    content = {"application/json": {"schema": schema}}
    return {"parameters": parameters, "requestBody": {"required": True, "content": content}}


def router(stores: Backbone, results: Results, handout: Handout) -> APIRouter:
    routes = APIRouter(tags=["workers"])

    def authorise(request: Request, purpose: Purpose) -> tuple[str, str]:
        task_id = request.path_params["task_id"]
        token = request.query_params.get("token", "")
        if lease_id := stores.vault.lease_in(token, purpose, task_id):
            return task_id, lease_id
        raise ProblemError(403 if token else 401, "token: is missing, or is not this task's.")

    async def post_result(request: Request) -> Response:
        """Post a task's result. A 2xx means that it is stored; on a 5xx, post it again."""
        task_id, lease_id = authorise(request, "result")
        try:
            posted = payloads.read(parse_json(await read_body(request, RESULT_LIMIT)))
        except msgspec.ValidationError as error:
            cause, _, where = str(error).partition(" - at `$.")
            raise invalid((where.rstrip("`") or "body", cause[:200])) from None
        if not await results.record(Result(task_id, lease_id, posted)):
            raise not_found("task")
        return Response(STORED, media_type="application/json")

    for base in result_paths(stores):
        extra = _described("token", "hook_url", body=True)
        routes.post(base + "/{task_id}", openapi_extra=extra)(post_result)

    @routes.get(
        worker_urls.PROXIES + "/{task_id}",
        response_model=Proxy,
        responses={204: {"description": "No proxies are configured."}},
        openapi_extra=_described("token"),
    )
    async def get_proxy(request: Request) -> Proxy | Response:
        """The proxy for this attempt. Asking again gives the same one."""
        match await handout.ask(*authorise(request, "proxy")):
            case LeaseEnded():
                raise ProblemError(403, "token: its lease has ended.")
            case Denied(until, why):
                raise retry_later(503, why, (until - clock.now()).total_seconds())
            case proxy:
                return proxy or Response(status_code=204)

    return routes


def result_paths(stores: Backbone) -> list[str]:
    """The usual two paths, and those that the WEBHOOK_UPDATE_ settings name."""
    settings = stores.settings
    named = (
        urlsplit(url).path
        for url in (settings.search_result_url, settings.anchor_result_url)
        if url
    )
    return list(dict.fromkeys((worker_urls.SEARCH_RESULTS, worker_urls.ANCHOR_RESULTS, *named)))
