"""Fresh databases on the running stores, for tests that start services of their own."""

import secrets
from dataclasses import replace
from types import SimpleNamespace
from urllib.parse import urlsplit

import aio_pika
import pytest
from sqlalchemy import text

from serpherd_core.messaging.routing import SUBSCRIPTIONS, queue_of
from serpherd_core.stores.mysql import MySQL


@pytest.fixture
async def fresh_stores(running_stores):
    urls, name = running_stores.urls, f"fresh_{secrets.token_hex(4)}"
    mysql = MySQL(urls.mysql_url)
    await mysql.write(text(f"CREATE DATABASE {name} CHARACTER SET latin1"))
    await mysql.close()

    def moved(url):
        return urlsplit(url)._replace(path=f"/{name}").geturl()

    fresh = replace(urls, mongo_url=moved(urls.mongo_url), mysql_url=moved(urls.mysql_url))
    yield SimpleNamespace(urls=fresh, pids={})
    async with await aio_pika.connect(urls.amqp_url) as connection:
        channel = await connection.channel()
        for service in SUBSCRIPTIONS:
            await channel.queue_delete(queue_of(service).name)
