"""Wires the service together."""

from fastapi import FastAPI

from serpherd_cache_gate.cache_lookup import look_up_new_tasks
from serpherd_cache_gate.shared_scrapes import share_outcomes
from serpherd_core.domain.tasks.events import Announcement
from serpherd_core.runtime.service import Service
from serpherd_core.runtime.settings import Settings
from serpherd_core.stores.all import Stores
from serpherd_core.web.service import service_app


def wire(stores: Stores) -> Service:
    async def handle(news: list[Announcement]) -> None:
        await look_up_new_tasks(stores.events, stores.cache, news)
        await share_outcomes(stores.events, stores.pools, news)

    return Service("cache_gate", needs=("mongodb", "rabbitmq"), handle=handle)


def create_app(settings: Settings) -> FastAPI:
    stores = Stores(settings)
    return service_app(wire(stores), stores)
