"""Wires the service together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from fastapi import FastAPI
from prometheus_client import Gauge

from serpherd.loops import Loop
from serpherd.outages import OutageError
from serpherd.rules.events import Announcement, ResultReceived, RetryScheduled
from serpherd.rules.lanes import Lane
from serpherd.settings import Settings
from serpherd.stores.backbone import Backbone
from serpherd.stores.inbox import Inbox
from serpherd.web.service import service_app
from serpherd_dispatcher.ledger import Ledger
from serpherd_dispatcher.prober import probe
from serpherd_dispatcher.reaper import Reaper, review_seconds
from serpherd_dispatcher.rounds import Rounds
from serpherd_dispatcher.sender import Sender
from serpherd_dispatcher.stager import Stager

SLOTS = Gauge("serpherd_slots", "Slots on the active, healthy servers.", ["use"])
SERVERS_DOWN = Gauge("serpherd_servers_down", "Active servers that are out of rotation.")


def create_app(settings: Settings) -> FastAPI:
    stores = Backbone(settings)
    ledger = Ledger(stores.mysql, review_seconds(settings))
    sender = Sender(stores, ledger)
    rounds = Rounds(stores, ledger, sender)
    sender.on_lease_end, sender.on_server_down = rounds.end, rounds.refresh_soon

    rescue_seconds = max(1, review_seconds(settings) / 3)
    stager = Stager(stores.log, rounds.open, rescue_seconds).loop

    async def hear(heard: list[Announcement]) -> None:
        lanes = set()
        for each in heard:
            if isinstance(event := each.event, ResultReceived):
                rounds.end(event.lease_id, event.server_id)
            elif isinstance(event, RetryScheduled) and event.not_before > each.at:
                stager.wake_at(event.not_before)
            else:
                lanes.add(each.lane)
        rounds.open(map(Lane.parse, lanes))

    async def probe_fleet() -> None:
        if await probe(ledger, sender, rounds.fleet.servers):
            rounds.refresh_soon()

    @asynccontextmanager
    async def handing_back() -> AsyncIterator[None]:
        yield
        with suppress(OutageError):
            await rounds.hand_back()

    async def measure() -> None:
        up = [server for server in rounds.fleet.servers if not server.down_since]
        SLOTS.labels("busy").set(sum(server.current_process for server in up))
        SLOTS.labels("free").set(sum(server.free for server in up))
        SERVERS_DOWN.set(len(rounds.fleet.servers) - len(up))

    stores.bus.subscribe("dispatcher", Inbox(stores.mongo, "dispatcher", hear).receive)
    reaper = Loop(Reaper(stores, ledger, rounds.end).step, rescue_seconds)
    parts = (handing_back(), sender, rounds.loop, stager, reaper, Loop(probe_fleet, 1))
    return service_app(
        "dispatcher", stores, needs=("mongodb", "mysql"), parts=parts, measure=measure
    )
