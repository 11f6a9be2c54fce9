"""A service's incoming messages: handled in batches, held through outages, parked if bad."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

import msgspec
import structlog
from prometheus_client import Counter

from serpherd import clock
from serpherd.batching import Batcher
from serpherd.outages import patiently
from serpherd.rules.events import Announcement
from serpherd.stores.mongo import Mongo

log = structlog.get_logger()
PARKED = Counter("serpherd_messages_parked", "Messages set aside since they could not be handled.")

WHOLE = msgspec.json.Decoder(list[Announcement])
SPLIT = msgspec.json.Decoder(list[msgspec.Raw])


class Inbox:
    def __init__(
        self, mongo: Mongo, service: str, handle: Callable[[list[Announcement]], Awaitable[None]]
    ) -> None:
        self._mongo = mongo
        self._service = service
        self._handle = handle
        self._batcher = Batcher(self._handle_together, limit=2)

    async def receive(self, body: bytes) -> None:
        """Handle a message. If that fails, handle its events one by one and park the bad ones."""
        try:
            await self._batcher.submit(WHOLE.decode(body))
        except Exception as error:
            parts = _split(body)
            if len(parts) < 2:
                await patiently(partial(self._park, body, error))
            else:
                await asyncio.gather(*(self.receive(part) for part in parts))

    async def _handle_together(self, messages: list[list[Announcement]]) -> list[None]:
        await patiently(partial(self._handle, [each for message in messages for each in message]))
        return [None] * len(messages)

    async def _park(self, body: bytes, error: Exception) -> None:
        reason = f"{type(error).__name__}: {error}"[:2000].encode(errors="replace").decode()
        parked = {"service": self._service, "error": reason, "parked_at": clock.now()}
        await self._mongo.parked.insert_one({**parked, "body": body[: 15 << 20]})
        PARKED.inc()
        log.error("message parked", error=reason)


def _split(body: bytes) -> list[bytes]:
    try:
        return [b"[" + bytes(part) + b"]" for part in SPLIT.decode(body)]
    except (ValueError, RecursionError):
        return []
