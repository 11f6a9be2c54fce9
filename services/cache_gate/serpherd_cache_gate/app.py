"""Wires the service together."""

from fastapi import FastAPI

from serpherd.rules.events import Announcement
from serpherd.settings import Settings
from serpherd.stores.backbone import Backbone
from serpherd.stores.inbox import Inbox
from serpherd.web.service import service_app
from serpherd_cache_gate.gate import admit
from serpherd_cache_gate.sharing import share


def create_app(settings: Settings) -> FastAPI:
    stores = Backbone(settings)

    async def hear(heard: list[Announcement]) -> None:
        await admit(stores, heard)
        await share(stores.log, heard)

    stores.bus.subscribe("cache_gate", Inbox(stores.mongo, "cache_gate", hear).receive)
    return service_app("cache_gate", stores, needs=("mongodb", "rabbitmq"))
