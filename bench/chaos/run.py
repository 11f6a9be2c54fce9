"""One run: start a stack, load it, break it, let it drain, and judge."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack, suppress
from itertools import chain
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from bench.chaos import client as clients
from bench.chaos import faults, remains, verdict
from bench.chaos.receiver import Receiver
from bench.chaos.workers import Scrapes, Worker
from serpherd_cli.stack.services import SERVICES
from serpherd_cli.stack.stack import Stack
from tests.kit.api import Api

SETTINGS = {
    "SERPHERD_LEASE_SECONDS": "5",
    "SERPHERD_SWEEP_SECONDS": "2",
    "SERPHERD_RETRY_SECONDS": "0.1",
    "SERPHERD_WEBHOOK_RETRY_SECONDS": ",".join(["0.5"] * 12),
    "SERPHERD_WEBHOOK_TIMEOUT_SECONDS": "3",
}
# Few enough that every worker is full after an outage, which is when a limit is at risk.
LIMITS = (32, 20, 12, 4)
ANSWER_SECONDS = 120  # for the client's last requests, once everything is back


class Report(NamedTuple):
    figures: dict[str, object]
    violations: dict[str, list[str]]
    logged_errors: Counter[str]


def _tally(counts: Mapping[Any, int]) -> str:
    return ", ".join(f"{name}: {count}" for name, count in Counter(counts).most_common())


async def run(
    folder: Path, seed: int, tasks: int, kills: int, say: Callable[[str], None]
) -> Report:
    async with AsyncExitStack() as exits:
        enter = exits.enter_async_context
        scale = dict.fromkeys(SERVICES, 2)
        stack = await enter(Stack(folder, port=None, workers=0, scale=scale, env=SETTINGS))
        api = await enter(Api(stack.info.api_url, stack.info.api_key))
        receiver = await enter(Receiver(Random(f"{seed}/receiver"), await api.secret()))
        client, scrapes = clients.Client(api), Scrapes()
        workers = [await enter(Worker(seed, limit, scrapes)) for limit in LIMITS]
        for worker in workers:
            await worker.register(api, limit_process=worker.limit, is_priority=worker.limit > 15)

        def in_flight() -> int:
            """Accepted tasks whose webhook is still to come."""
            owed = (each for each, task in client.accepted.items() if task["webhook_url"])
            return sum(each not in receiver.calls and not client.cancels.get(each) for each in owed)

        began = time.monotonic()
        requests = clients.plan(Random(f"{seed}/client"), tasks, receiver.url)
        load = asyncio.create_task(client.submit(requests, faults.duration(kills)))
        exits.callback(load.cancel)
        saboteur = faults.Saboteur(stack, in_flight, say)
        await saboteur.inflict(faults.plan(Random(f"{seed}/faults"), kills))
        healed = time.monotonic()
        with suppress(TimeoutError):
            await asyncio.wait_for(load, ANSWER_SECONDS)
        left = await remains.leftovers(stack.info)
        drained = time.monotonic()

        async with Api(api.url, api.key) as reader:  # on connections to living replicas
            listed, servers, mismatches = await asyncio.gather(
                reader.items("/tasks", limit=1000), reader.items("/servers"), remains.audit(folder)
            )
        logged_errors = remains.logged_errors(folder)

    ended = {task["task_id"]: task for task in listed}
    violations = defaultdict(list, left | {"audit": mismatches})
    if load.cancelled():
        violations["request never answered"].append(f"{len(client.accepted)} tasks were accepted")
    for kind, case in chain(
        verdict.of_requests(ended, client),
        verdict.of_results(ended, scrapes),
        verdict.of_slots(workers, servers, scrapes),
        verdict.of_webhooks(ended, receiver),
    ):
        violations[kind].append(case)

    figures = {
        "tasks accepted": len(client.accepted),
        "outcomes": _tally(Counter(task["state"] for task in listed)),
        "cached or shared": sum(task["cached"] for task in listed),
        "kills": _tally(Counter(kill.target for kill, _ in saboteur.kills)),
        "kills on work in flight": sum(busy > 0 for _, busy in saboteur.kills),
        "attempts": _tally(scrapes.fates),
        "most held, of limit": ", ".join(f"{w.most_held}/{w.limit}" for w in workers),
        "answers to the client": _tally(client.statuses),
        "answers to workers": _tally(scrapes.statuses).replace("599:", "no reply:"),
        "webhooks delivered": len(set(receiver.taken)),
        "webhooks repeated": len(receiver.taken) - len(set(receiver.taken)),
        "seconds of faults": round(healed - began),
        "seconds to drain": round(drained - healed),
    }
    return Report(figures, {k: cases for k, cases in violations.items() if cases}, logged_errors)
