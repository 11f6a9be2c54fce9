"""Fresh databases on the running stores, for tests that start services of their own."""

from types import SimpleNamespace

import aio_pika
import pytest

from serpherd_core.messaging.routing import SUBSCRIPTIONS, queue_of
from tests.kit.databases import new_databases


@pytest.fixture
async def fresh_stores(running_stores):
    urls = await new_databases(running_stores.urls)
    yield SimpleNamespace(urls=urls, pids={})
    async with await aio_pika.connect(urls.amqp_url) as connection:
        channel = await connection.channel()
        for service in SUBSCRIPTIONS:
            await channel.queue_delete(queue_of(service).name)
