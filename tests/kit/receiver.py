import json
from dataclasses import dataclass

from aiohttp import web
from standardwebhooks import Webhook

from tests.kit.serving import Loopback
from tests.kit.waiting import until


@dataclass
class Call:
    path: str
    headers: dict
    body: bytes

    @property
    def id(self):
        return self.headers["webhook-id"]

    @property
    def type(self):
        return json.loads(self.body)["type"]

    @property
    def data(self):
        return json.loads(self.body)["data"]

    def verify(self, secret):
        return Webhook(secret).verify(self.body, self.headers)


class Receiver(Loopback):
    """A client's webhook endpoint. Set `respond` to an async function to answer otherwise."""

    def __init__(self):
        self.calls = []
        self.respond = None

    async def handle(self, request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        self.calls.append(Call(request.raw_path, headers, await request.read()))
        return await self.respond(request) if self.respond else web.Response()

    async def got(self, count, seconds=30):
        """The calls, once there are at least this many."""
        await until(lambda: len(self.calls) >= count, seconds)
        return self.calls
