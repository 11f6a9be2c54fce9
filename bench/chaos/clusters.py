"""Clustered stores on loopback, for a stack to run on."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import Any, Self

import psutil
from pymongo import AsyncMongoClient
from pymongo.errors import PyMongoError

from serpherd_cli.stack import mongodb, rabbitmq, versions
from serpherd_cli.stack.child import Program
from serpherd_cli.stack.folder import STORES_FOLDER, open_folder
from serpherd_cli.stack.ports import LOOPBACK
from serpherd_cli.stack.programs import install
from serpherd_cli.stack.store import Store
from serpherd_cli.stack.stores import RECIPES, store_urls
from serpherd_cli.stack.supervisor import Supervisor, together
from tests.kit.waiting import until


async def command(node: Store, name: str, value: object = 1) -> dict[str, Any]:
    options: dict[str, Any] = {"directConnection": True, "serverSelectionTimeoutMS": 1000}
    async with AsyncMongoClient[dict[str, Any]](LOOPBACK, node.port, **options) as client:
        return await client.admin.command(name, value)


async def is_primary(node: Store) -> bool:
    with suppress(PyMongoError):
        return bool((await command(node, "hello"))["isWritablePrimary"])
    return False


class Cluster:
    """Three nodes each of MongoDB and RabbitMQ or, with `sharded`, two shards behind mongos."""

    def __init__(self, data_dir: Path, sharded: bool) -> None:
        self._data_dir, self._sharded = data_dir, sharded

    @property
    def pids(self) -> dict[str, list[int]]:
        return {name: self.supervisor.pids(name) for name in RECIPES}

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as exits:
            self._folder = await exits.enter_async_context(open_folder(self._data_dir))
            self._programs = await install(versions.for_this_machine())
            self.supervisor = Supervisor(self._folder, lambda: None)
            exits.push_async_callback(self.supervisor.stop)
            self.urls = store_urls(self._folder)
            lone = ("mysql", "redis", "rabbitmq") if self._sharded else ("mysql", "redis")
            await together(
                *(RECIPES[n](self._store(n), self._programs, self.supervisor) for n in lone),
                *([self._shards()] if self._sharded else [self._replicas(), self._brokers()]),
            )
            self._exits = exits.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._exits.aclose()

    async def node_for(self, store: str) -> str:
        """The one whose loss hurts most: the primary, or the broker with most connections."""
        if store == "mongodb":
            return next(self._parts) if self._sharded else await until(self._primary, 60)
        if store == "rabbitmq" and not self._sharded:
            peers = [c.raddr.port for c in psutil.net_connections("tcp") if c.raddr and c.pid]
            return max(self._nodes(store), key=lambda node: peers.count(node.port)).name
        return store

    @asynccontextmanager
    async def outage(self, name: str) -> AsyncIterator[None]:
        async with self.supervisor.outage(await self.node_for(name)):
            yield

    def _store(self, name: str) -> Store:
        (self._folder.path / STORES_FOLDER / name).mkdir(parents=True, exist_ok=True)
        return Store(name, self._folder)

    def _nodes(self, store: str) -> list[Store]:
        return [self._store(f"{store}-{number}") for number in (1, 2, 3)]

    async def _primary(self) -> str | None:
        return next(iter([n.name for n in self._nodes("mongodb") if await is_primary(n)]), None)

    async def _replica_set(self, name: str, nodes: list[Store], *role: str) -> str:
        """Gives its hosts."""
        options = [each for each in mongodb.OPTIONS if not each.startswith("--replSet")]
        mongod = self._programs.path("mongod"), *options, *role, f"--replSet={name}"
        await self.supervisor.start(
            *(
                Program(n.name, (*mongod, f"--port={n.port}", f"--dbpath={n.home}"), n.env, n.port)
                for n in nodes
            )
        )
        hosts = [f"{LOOPBACK}:{node.port}" for node in nodes]
        members = [{"_id": number, "host": host} for number, host in enumerate(hosts)]
        await command(nodes[0], "replSetInitiate", {"_id": name, "members": members})
        await until(self._primary if len(nodes) > 1 else lambda: is_primary(nodes[0]), 60)
        return ",".join(hosts)

    async def _replicas(self) -> None:
        hosts = await self._replica_set("rs0", self._nodes("mongodb"))
        self.urls = replace(self.urls, mongo_url=f"mongodb://{hosts}/serpherd?replicaSet=rs0")

    async def _shards(self) -> None:
        roles = {"config": "--configsvr", "shard-1": "--shardsvr", "shard-2": "--shardsvr"}
        starting = (self._replica_set(n, [self._store(n)], role) for n, role in roles.items())
        config, *shards = (
            f"{n}/{h}" for n, h in zip(roles, await asyncio.gather(*starting), strict=True)
        )
        router = self._store("mongos")
        mongos = self._programs.path("mongos"), "--nounixsocket", "--quiet", f"--configdb={config}"
        listening = f"--bind_ip={LOOPBACK}", f"--port={router.port}"
        await self.supervisor.start(
            Program("mongos", (*mongos, *listening), router.env, router.port)
        )
        for shard in shards:
            await command(router, "addShard", shard)
        self._parts = cycle(("shard-1", "shard-2", "mongos", "config"))
        self.urls = replace(self.urls, mongo_url=f"mongodb://{LOOPBACK}:{router.port}/serpherd")

    async def _brokers(self) -> None:
        nodes = self._nodes("rabbitmq")
        config = ["cluster_formation.peer_discovery_backend = classic_config"]
        for number, node in enumerate(nodes, 1):
            config.append(
                f"cluster_formation.classic_config.nodes.{number} = {node.name}@localhost"
            )
            node.write(".erlang.cookie", self._folder.password("erlang"))
        servers = [rabbitmq.node(node, self._programs, node.name, *config) for node in nodes]
        await self.supervisor.start(rabbitmq.port_mapper(servers[0], self._programs))
        for server in servers:  # one by one, so that each finds the cluster and joins it
            await self.supervisor.start(server)
        self.urls = replace(self.urls, amqp_url=",".join(map(rabbitmq.url, nodes)))
