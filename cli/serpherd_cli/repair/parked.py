"""Messages that a service could not handle."""

import asyncio
from collections.abc import Sequence

from serpherd_core.messaging.bus import Bus
from serpherd_core.messaging.routing import SUBSCRIPTIONS
from serpherd_core.runtime.outages import OutageError
from serpherd_core.stores.parked import ParkedStore


async def send_again(parked: ParkedStore, bus: Bus, ids: Sequence[str]) -> int:
    """One that fails again is parked again, under a new id."""
    messages = [each for each in await parked.find(ids) if each.service in SUBSCRIPTIONS]
    for _ in range(100):
        if bus.is_connected:
            break
        await asyncio.sleep(0.1)
    else:
        raise OutageError("RabbitMQ is unavailable")
    for message in messages:
        await bus.send(message.service, message.body)
        await parked.remove([message.id])
    return len(messages)
