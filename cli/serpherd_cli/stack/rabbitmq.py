"""RabbitMQ, with an Erlang port mapper of its own."""

import aio_pika

from serpherd_cli.stack.child import Program
from serpherd_cli.stack.ports import LOOPBACK
from serpherd_cli.stack.programs import Programs
from serpherd_cli.stack.store import USER, Store
from serpherd_cli.stack.supervisor import Supervisor

ERLANG_FLAGS = (
    "-noinput",
    "-start_epmd false",  # or Erlang starts a daemon that nobody stops
    "-kernel inet_dist_use_interface {127,0,0,1}",
    "+S 2:2 +SDcpu 1:1",
)


def url(store: Store) -> str:
    return store.url("amqp", "")


async def start(store: Store, programs: Programs, supervisor: Supervisor) -> None:
    async def probe(_pid: int) -> None:
        await (await aio_pika.connect(url(store))).close()

    epmd_port = store.folder.port("epmd")
    config = store.write(
        "rabbitmq.conf",
        f"listeners.tcp.1 = {LOOPBACK}:{store.port}",
        f"distribution.listener.interface = {LOOPBACK}",
        f"default_user = {USER}",
        f"default_pass = {store.password}",
        "log.console.use_colors = off",
        "log.connection.level = warning",
        "raft.wal_max_size_bytes = 64000000",  # all of it is held in memory too
    )
    scripts = programs.prefix / "lib/rabbitmq/sbin"
    env = store.env | {
        "PATH": f"{programs.prefix / 'bin'}:{store.env['PATH']}",
        "ERL_CRASH_DUMP_SECONDS": "0",
        "ERL_EPMD_ADDRESS": LOOPBACK,
        "ERL_EPMD_PORT": str(epmd_port),
        # With this the start script becomes the server, rather than its parent.
        "RABBITMQ_ALLOW_INPUT": "true",
        "RABBITMQ_CONFIG_FILE": str(config),
        "RABBITMQ_DIST_PORT": str(store.folder.port("erlang")),
        "RABBITMQ_ENABLED_PLUGINS_FILE": str(store.write("enabled_plugins", "[].")),
        "RABBITMQ_LOG_BASE": str(store.home),
        "RABBITMQ_LOGS": "-",
        "RABBITMQ_MAX_NUMBER_OF_PROCESSES": "65536",
        "RABBITMQ_MNESIA_BASE": str(store.home / "data"),
        "RABBITMQ_NODENAME": "serpherd@localhost",
        "RABBITMQ_SCHEDULER_BIND_TYPE": "u",
        "RABBITMQ_SCHEDULER_BUSY_WAIT_THRESHOLD": "none",
        "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": " ".join(ERLANG_FLAGS),
    }
    await supervisor.start(Program("epmd", [programs.path("epmd")], env, epmd_port))
    await supervisor.start(
        Program(store.name, [scripts / "rabbitmq-server"], env, store.port, probe)
    )
