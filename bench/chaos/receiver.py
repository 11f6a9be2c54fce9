"""The client's webhook endpoint. It verifies each call, and fails a few."""

from collections import defaultdict
from random import Random
from typing import Any, NamedTuple

from aiohttp import web
from standardwebhooks import Webhook, WebhookVerificationError

from tests.kit.serving import Loopback


class Call(NamedTuple):
    webhook_id: str
    data: dict[str, Any]


class Receiver(Loopback):
    def __init__(self, rng: Random, secret: str) -> None:
        self._rng = rng
        self._verifier = Webhook(secret)
        self.calls: dict[str, list[Call]] = defaultdict(list)  # by task or batch
        self.taken: list[str] = []  # a task or batch, each time that it got a 2xx
        self.forged: list[str] = []

    async def handle(self, request: web.Request) -> web.Response:
        webhook_id = request.headers.get("webhook-id", "")
        try:
            data = self._verifier.verify(await request.read(), dict(request.headers))["data"]
        except WebhookVerificationError as error:
            self.forged.append(f"{webhook_id}: {error}")
            return web.Response(status=401)
        about = data.get("task_id") or data["batch_id"]
        self.calls[about].append(Call(webhook_id, data))
        if self._rng.random() < 0.04:
            return web.Response(status=500)
        self.taken.append(about)
        return web.Response()
