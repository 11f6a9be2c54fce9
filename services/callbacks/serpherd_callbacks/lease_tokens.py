"""A worker's only credential: the token in a URL, which names one lease of one task."""

from typing import Any

from fastapi import Request

from serpherd_core.runtime.vault import Purpose, Vault
from serpherd_core.web.problems import ProblemError


def authorise(request: Request, vault: Vault, purpose: Purpose) -> tuple[str, str]:
    """The ids of the task and the lease."""
    task_id, token = request.path_params["task_id"], request.query_params.get("token", "")
    if lease_id := vault.lease_in(token, purpose, task_id):
        return task_id, lease_id
    raise ProblemError(403 if token else 401, "token: is missing, or is not this task's.")


def openapi_parameters(*optional: str) -> dict[str, Any]:
    """These routes run once for every task, so they read their own requests, which is faster."""
    places = {"task_id": "path"} | dict.fromkeys(("token", *optional), "query")
    parameters = [
        {"name": name, "in": place, "required": name not in optional, "schema": {"type": "string"}}
        for name, place in places.items()
    ]
    return {"parameters": parameters}
