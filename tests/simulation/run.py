"""One run: two replicas of each service, two workers, a few clients, and a storm."""

import sys
from contextlib import closing
from functools import partial

from tests.simulation.callbacks import Callbacks
from tests.simulation.dispatcher import Dispatcher
from tests.simulation.invariants import Invariants
from tests.simulation.kernel import START, Kernel, sleep
from tests.simulation.outside import Worker, client
from tests.simulation.services import CacheGate, Ingest, Scheduler
from tests.simulation.world import SERVERS, Safeguard, World

SERVICES = {
    "ingest": Ingest,
    "cache_gate": CacheGate,
    "dispatcher": Dispatcher,
    "callbacks": Callbacks,
    "scheduler": Scheduler,
}
CLIENTS = 8
STORM_SECONDS, LAST_CLIENT_SECONDS = 30, 20
EARLIEST_END, LATEST_END = 40, 150  # by the first, the most delayed message has come


def build(seed, without=(), storm_seconds=STORM_SECONDS, clients=CLIENTS):
    kernel = Kernel(seed, storm_seconds)
    world = World(kernel, without)
    world.workers = {server.id: Worker(world) for server in SERVERS}
    for name, service in [*SERVICES.items()] * 2:
        kernel.boot(name, partial(service, world))
    for number in range(clients):
        kernel.spawn_outside(client(world, number), kernel.rng.uniform(0, LAST_CLIENT_SECONDS))
    kernel.spawn_outside(wipe_cache(world))
    return world


async def wipe_cache(world):
    while True:
        await sleep(1)
        if world.kernel.mishap(0.3):
            world.cache.clear()


def play(world):
    """Raises `ViolationError` at the first broken invariant."""
    invariants = Invariants(world)
    with closing(world.kernel) as kernel:
        while kernel.seconds < (
            LATEST_END if world.pool or world.slots or world.deliveries else EARLIEST_END
        ):
            kernel.advance()
            invariants.check_step()
    invariants.check_end()
    return world


def print_histories(world):
    for task_id, entries in world.log.items():
        print(task_id, world.tasks[task_id].request.query.keyword)
        for entry in entries:
            names = ", ".join(type(event).__name__ for event in entry.events)
            print(f"  {entry.seq:3} {(entry.at - START).total_seconds():8.3f} s  {names}")


if __name__ == "__main__":
    shown = build(int(sys.argv[1]), [Safeguard[name] for name in sys.argv[2:]])
    try:
        play(shown)
    finally:
        print_histories(shown)
