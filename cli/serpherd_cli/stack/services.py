"""The five services and the bundled worker, as programs to supervise."""

import os
import sys
from collections.abc import Mapping, Sequence

import httpx
import psutil

from serpherd_cli.stack.child import Program
from serpherd_cli.stack.environment import CREDENTIALS
from serpherd_cli.stack.info import STORE_VARIABLES, StackError
from serpherd_cli.stack.ports import from_here, http_url

SERVICES = ("ingest", "scheduler", "cache_gate", "dispatcher", "callbacks")
PUBLIC = ("ingest", "callbacks")
MAX_REPLICAS = 32
# -P keeps the user's current folder off the import path.
SERPHERD = (sys.executable, "-P", "-m", "serpherd_cli")


def replica_counts(scale: Mapping[str, int]) -> dict[str, int]:
    for name, count in scale.items():
        if name not in SERVICES:
            raise StackError(f'--scale: "{name}" is not one of {", ".join(SERVICES)}.')
        if not 1 <= count <= MAX_REPLICAS:
            raise StackError(f"--scale: {name} takes 1 to {MAX_REPLICAS} replicas, not {count}.")
    return dict.fromkeys(SERVICES, 1) | dict(scale)


def replicas(
    name: str, count: int, address: str, port: int, env: Mapping[str, str], http: httpx.AsyncClient
) -> list[Program]:
    """`count` copies of a service, which share its port."""

    async def probe(pid: int) -> None:
        if count > 1 and not _listens(pid, port):  # a sibling could answer for it
            raise ConnectionRefusedError
        (await http.get(f"{http_url(from_here(address), port)}/readyz")).raise_for_status()

    command = (*SERPHERD, "run", name, "--host", address, "--port", str(port))
    return [Program(name, command, {**os.environ, **env}, port, probe, from_here(address))] * count


def worker(
    port: int, slots: int, secret: str, args: Sequence[str], env: Mapping[str, str]
) -> Program:
    """A worker opens strangers' pages, so it gets no credential but its own."""
    hidden = (*CREDENTIALS, *STORE_VARIABLES)
    own = {name: value for name, value in {**os.environ, **env}.items() if name not in hidden}
    command = (*SERPHERD, "worker", "--port", str(port), "--slots", str(slots), *args)
    return Program("worker", command, own | {"SERPHERD_WORKER_SECRET": secret}, port)


def _listens(pid: int, port: int) -> bool:
    sockets = psutil.Process(pid).net_connections("tcp")
    return any(s.status == psutil.CONN_LISTEN and s.laddr.port == port for s in sockets)
