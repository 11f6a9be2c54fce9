"""Wires the service together."""

from fastapi import FastAPI
from prometheus_client import Gauge

from serpherd.rules.events import Announcement, RedeliveryRequested
from serpherd.settings import Settings
from serpherd.stores.backbone import Backbone
from serpherd.stores.inbox import Inbox
from serpherd.web.service import service_app
from serpherd_callbacks.courier import Courier
from serpherd_callbacks.handout import Handout
from serpherd_callbacks.proxies import Proxies
from serpherd_callbacks.results import Results
from serpherd_callbacks.routes import router

PENDING = Gauge("serpherd_webhooks_pending", "Webhooks that are being sent or wait for a retry.")


def create_app(settings: Settings) -> FastAPI:
    stores = Backbone(settings)
    courier, proxies = Courier(stores), Proxies(stores)

    async def hear(heard: list[Announcement]) -> None:
        """Tasks that ended in another service."""
        if any(isinstance(each.event, RedeliveryRequested) for each in heard):
            courier.collector.wake()
        ended = (each.task_id for each in heard if each.owes_webhook)
        courier.carry((await stores.log.load(ended)).values())

    async def measure() -> None:
        PENDING.set(await stores.mongo.deliveries.estimated_document_count())

    stores.bus.subscribe("callbacks", Inbox(stores.mongo, "callbacks", hear).receive)
    app = service_app(
        "callbacks",
        stores,
        needs=("mongodb",),
        parts=[courier, courier.collector],
        measure=measure,
        description="The routes that workers call.",
    )
    app.include_router(router(stores, Results(stores, proxies, courier), Handout(stores, proxies)))
    return app
