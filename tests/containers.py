"""The four stores in Docker, from the images that docker-compose.yml names."""

import asyncio
import secrets
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml
from testcontainers.core.container import DockerContainer
from testcontainers.core.wait_strategies import ExecWaitStrategy

from serpherd_cli.stack import StoreUrls
from serpherd_cli.stack.ports import LOOPBACK, free_port

COMPOSE_FILE = Path(__file__).parents[1] / "docker-compose.yml"
PORTS = {"rabbitmq": 5672, "mongodb": 27017, "mysql": 3306, "redis": 6379}
BECOME_PRIMARY = """
    const members = [{_id: 0, host: "127.0.0.1:27017"}];
    if (!db.hello().setName) rs.initiate({_id: "serpherd", members});
    quit(db.hello().isWritablePrimary ? 0 : 1);
"""
CHECKS = {
    "rabbitmq": ["bash", "-c", ": </dev/tcp/127.0.0.1/5672"],
    "mongodb": ["mongosh", "--quiet", "--eval", BECOME_PRIMARY],
    "mysql": ["mysqladmin", "ping", "--host=127.0.0.1", "--silent"],
    "redis": ["redis-cli", "ping"],
}


@dataclass
class ContainerStores:
    """Stands in for `StorePrograms`."""

    urls: StoreUrls
    containers: dict[str, DockerContainer]

    @property
    def pids(self):
        return {name: [] for name in self.containers}  # they are the Docker engine's children

    @asynccontextmanager
    async def outage(self, name):
        container = self.containers[name].get_wrapped_container()
        await asyncio.to_thread(container.kill)
        await asyncio.to_thread(container.wait)
        try:
            yield
        finally:
            await asyncio.to_thread(container.start)
            await self.until_ready(name)

    async def until_ready(self, name):
        check = ExecWaitStrategy(CHECKS[name])
        await asyncio.to_thread(check.wait_until_ready, self.containers[name])


@asynccontextmanager
async def container_stores():
    services = yaml.safe_load(COMPOSE_FILE.read_text())["services"]
    containers = {name: DockerContainer(services[name]["image"]) for name in PORTS}
    password = secrets.token_hex(16)
    containers["rabbitmq"].with_envs(RABBITMQ_DEFAULT_USER="test", RABBITMQ_DEFAULT_PASS=password)
    containers["mongodb"].with_command("--replSet serpherd --bind_ip_all")
    containers["mysql"].with_envs(MYSQL_ROOT_PASSWORD=password, MYSQL_DATABASE="serpherd")
    containers["mysql"].with_command("--max-connections=1000")
    containers["redis"].with_command(f"--requirepass {password}")
    containers["redis"].with_envs(REDISCLI_AUTH=password)

    # Docker would choose other ports after an outage, so choose them here.
    ports = {}
    for name, container in containers.items():
        ports[name] = free_port(avoid=ports.values())
        container.with_bind_ports(PORTS[name], (LOOPBACK, ports[name]))
    urls = StoreUrls(
        amqp_url=f"amqp://test:{password}@{LOOPBACK}:{ports['rabbitmq']}/",
        mongo_url=f"mongodb://{LOOPBACK}:{ports['mongodb']}/serpherd?directConnection=true",
        mysql_url=f"mysql://root:{password}@{LOOPBACK}:{ports['mysql']}/serpherd",
        redis_url=f"redis://default:{password}@{LOOPBACK}:{ports['redis']}/0",
    )
    stores = ContainerStores(urls, containers)
    async with AsyncExitStack() as exits:
        for container in containers.values():
            await asyncio.to_thread(container.start)
            exits.push_async_callback(asyncio.to_thread, container.stop)
        await asyncio.gather(*map(stores.until_ready, containers))
        yield stores
