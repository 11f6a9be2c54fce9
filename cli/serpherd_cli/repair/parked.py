"""Messages that a service could not handle."""

import asyncio
from collections.abc import Sequence

from serpherd.outages import OutageError
from serpherd.stores.backbone import Backbone
from serpherd.stores.mongo import Document, among, find
from serpherd.stores.routing import SUBSCRIPTIONS


async def listed(stores: Backbone, ids: Sequence[str] = ()) -> list[Document]:
    return await find(stores.mongo.parked, {"_id": among(ids)} if ids else {}, sort=[("_id", 1)])


async def send_again(stores: Backbone, ids: Sequence[str]) -> int:
    """One that fails again is parked again, under a new id."""
    messages = [each for each in await listed(stores, ids) if each["service"] in SUBSCRIPTIONS]
    for _ in range(100):
        if stores.bus.is_connected:
            break
        await asyncio.sleep(0.1)
    else:
        raise OutageError("RabbitMQ is unavailable")
    for message in messages:
        await stores.bus.send(message["service"], message["body"])
        await stores.mongo.parked.delete_one({"_id": message["_id"]})
    return len(messages)


async def drop(stores: Backbone, ids: Sequence[str]) -> int:
    return (await stores.mongo.parked.delete_many({"_id": among(ids)})).deleted_count
