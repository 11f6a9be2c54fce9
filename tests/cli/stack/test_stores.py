"""The four embedded stores, through a crash and a move to other ports."""

import asyncio
import json
from contextlib import AsyncExitStack, asynccontextmanager
from urllib.parse import urlsplit

import aio_pika
import asyncmy
import psutil
import pytest
from pymongo import AsyncMongoClient
from pymongo.errors import OperationFailure
from redis.asyncio import Redis
from redis.exceptions import AuthenticationError

from serpherd_cli.stack import StackError, read_stack
from serpherd_cli.stack.stack import Stack
from serpherd_cli.stack.stores import StorePrograms
from serpherd_cli.stack.versions import PREFERRED
from tests.cli.stack.watching import listeners, living

pytestmark = pytest.mark.system

TEXT = "🍜 near me"


@asynccontextmanager
async def mysql(url, **login):
    parts = urlsplit(url)
    login = {"user": parts.username, "password": parts.password} | login
    address = {"host": parts.hostname, "port": parts.port, "allow_public_key_retrieval": True}
    connection = await asyncmy.connect(**login, **address, autocommit=True)
    async with connection, connection.cursor() as cursor:
        yield cursor


async def write_to_each(urls):
    async with mysql(urls.mysql_url) as cursor:
        await cursor.execute("CREATE DATABASE another")
        await cursor.execute("CREATE TABLE another.notes (text TEXT)")
        await cursor.execute("INSERT INTO another.notes VALUES (%s)", [TEXT])
    async with AsyncMongoClient(urls.mongo_url) as mongo, mongo.start_session() as session:
        await session.with_transaction(
            lambda session: mongo.another.notes.insert_one({"text": TEXT}, session=session)
        )
    async with await aio_pika.connect(urls.amqp_url) as broker:
        channel = await broker.channel()
        await channel.declare_queue("notes", durable=True)
        message = aio_pika.Message(TEXT.encode(), delivery_mode=aio_pika.DeliveryMode.PERSISTENT)
        await channel.default_exchange.publish(message, "notes")


async def read_from_each(urls):
    async with mysql(urls.mysql_url) as cursor:
        await cursor.execute("SELECT text FROM another.notes")
        [row] = await cursor.fetchone()
    async with AsyncMongoClient(urls.mongo_url) as mongo:
        document = await mongo.another.notes.find_one_and_delete({})
    async with await aio_pika.connect(urls.amqp_url) as broker:
        queue = await (await broker.channel()).get_queue("notes")
        message = await queue.get(timeout=30)
    return [row, document["text"], message.body.decode()]


async def assert_each_needs_its_password(urls):
    with pytest.raises(asyncmy.errors.OperationalError):
        async with mysql(urls.mysql_url, user="root", password=""):
            pass
    async with AsyncMongoClient("127.0.0.1", urlsplit(urls.mongo_url).port) as mongo:
        with pytest.raises(OperationFailure, match="authentication"):
            await mongo.another.notes.find_one()
    with pytest.raises(ConnectionError, match="ACCESS_REFUSED"):
        await aio_pika.connect(host="127.0.0.1", port=urlsplit(urls.amqp_url).port)
    async with Redis.from_url(f"redis://127.0.0.1:{urlsplit(urls.redis_url).port}") as redis:
        with pytest.raises(AuthenticationError):
            await redis.ping()


async def crash(stores, name):
    [before] = stores.pids[name]
    async with stores.outage(name):
        assert stores.pids[name] == []
        assert not psutil.pid_exists(before)
    assert len(stores.pids[name]) == 1


async def assert_a_stack_can_borrow(stores, folder):
    async with Stack(folder, port=None, workers=0, stores=stores) as stack:
        assert stack.info.store_env == stores.urls.store_env
        async with stack.outage("scheduler"):
            assert read_stack(folder).pids["scheduler"] == []
        assert read_stack(folder) == stack.info
        with pytest.raises(StackError, match=r"(?s)worker keeps ending.*No such option"):
            await stack.add_worker("typo", args=["--slot-count=3"])


async def test_the_stores_are_private_and_keep_data_through_a_crash_and_a_move(tmp_path):
    folder = tmp_path / "my dätä"
    (folder / "stores/mysql/data").mkdir(parents=True)  # as a killed first start leaves it
    (folder / "state.json").write_text('{"format": 1}')
    others = set(psutil.Process().children(recursive=True))

    async with StorePrograms(folder) as stores:
        first_urls = stores.urls
        processes = set(psutil.Process().children(recursive=True)) - others
        assert psutil.Process(*stores.pids["rabbitmq"]).name() == "beam.smp"
        assert {address for address, _ in listeners(processes)} <= {"127.0.0.1", "::1"}
        command_lines = str([process.cmdline() for process in processes])
        state = json.loads((folder / "state.json").read_text())
        assert not [secret for secret in state["secrets"].values() if secret in command_lines]
        assert state["versions"].keys() == PREFERRED.keys()

        await write_to_each(stores.urls)
        await assert_each_needs_its_password(stores.urls)
        await asyncio.gather(*(crash(stores, name) for name in stores.pids))
        processes |= set(psutil.Process().children(recursive=True)) - others
    assert living(processes) == []

    async with AsyncExitStack() as exits:
        for port in state["ports"].values():
            squatter = await asyncio.start_server(lambda _, w: w.close(), "127.0.0.1", port)
            await exits.enter_async_context(squatter)
        async with StorePrograms(folder) as stores:
            assert not set(stores.urls.store_env.values()) & set(first_urls.store_env.values())
            assert await read_from_each(stores.urls) == [TEXT] * 3
            await assert_a_stack_can_borrow(stores, tmp_path / "borrower")
