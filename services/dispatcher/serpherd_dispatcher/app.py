"""Wires the service together."""

from fastapi import FastAPI
from prometheus_client import Gauge

from serpherd_core.domain.tasks.events import Announcement, ResultReceived, RetryScheduled
from serpherd_core.domain.tasks.lanes import Lane
from serpherd_core.net.outbound import Http
from serpherd_core.runtime.loops import Loop
from serpherd_core.runtime.service import Service
from serpherd_core.runtime.settings import Settings
from serpherd_core.stores.all import Stores
from serpherd_core.web.service import service_app
from serpherd_dispatcher.backlog import Backlog
from serpherd_dispatcher.due_retries import DueRetries
from serpherd_dispatcher.health_probe import probe_down_servers
from serpherd_dispatcher.lease_reaper import LeaseReaper, review_seconds
from serpherd_dispatcher.ledger import Ledger
from serpherd_dispatcher.reuse_check import ReuseCheck
from serpherd_dispatcher.rounds import Rounds
from serpherd_dispatcher.task_sender import TaskSender

SLOTS = Gauge("serpherd_slots", "Slots on the active, healthy servers.", ["use"])
SERVERS_DOWN = Gauge("serpherd_servers_down", "Active servers that are out of rotation.")


def wire(stores: Stores, ledger: Ledger, http: Http) -> Service:
    settings, events, pools = stores.settings, stores.events, stores.pools
    sender = TaskSender(settings, events, stores.servers, http)
    check = ReuseCheck(events, pools, stores.cache)
    rounds = Rounds(settings, events, stores.servers, Backlog(pools), check, ledger, sender)
    sender.on_lease_end, sender.on_server_down = rounds.end_lease, rounds.refresh_soon
    period = max(1, review_seconds(settings) / 3)
    retries = DueRetries(events, pools, rounds.add_lanes, period).loop
    reaper = Loop(LeaseReaper(settings, events, pools, ledger, rounds.end_lease).step, period)

    async def handle(news: list[Announcement]) -> None:
        lanes = []
        for each in news:
            if isinstance(event := each.event, ResultReceived):
                rounds.end_lease(event.lease_id, event.server_id)
            elif isinstance(event, RetryScheduled) and event.not_before > each.at:
                retries.wake_at(event.not_before)
            else:
                lanes.append(each.lane)
        rounds.add_lanes(map(Lane.parse, dict.fromkeys(lanes)))

    async def probe() -> None:
        if await probe_down_servers(stores.servers, http, rounds.fleet.servers, sender.resting()):
            rounds.refresh_soon()

    async def measure() -> None:
        up = [server for server in rounds.fleet.servers if not server.down_since]
        SLOTS.labels("busy").set(sum(server.current_process for server in up))
        SLOTS.labels("free").set(sum(server.free for server in up))
        SERVERS_DOWN.set(len(rounds.fleet.servers) - len(up))

    loops = rounds.loop, retries, reaper, Loop(probe, 1), Loop(ledger.recount, 3 * period)
    parts = rounds.freeing_slots(), http, sender.jobs, *loops
    return Service("dispatcher", ("mongodb", "mysql"), parts, handle, measure)


def create_app(settings: Settings) -> FastAPI:
    stores = Stores(settings)
    return service_app(wire(stores, Ledger(stores.mysql, review_seconds(settings)), Http()), stores)
