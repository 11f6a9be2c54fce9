"""Wires the service together."""

from fastapi import FastAPI

from serpherd.settings import Settings
from serpherd.stores.backbone import Backbone
from serpherd.web.service import service_app
from serpherd_ingest.accounts import routes as accounts
from serpherd_ingest.accounts import users
from serpherd_ingest.accounts.credentials import Credentials
from serpherd_ingest.accounts.quotas import Quotas
from serpherd_ingest.first_start import first_start
from serpherd_ingest.fleet import routes as fleet
from serpherd_ingest.metrics import Timed
from serpherd_ingest.proxies import routes as proxies
from serpherd_ingest.tasks import batches, overview
from serpherd_ingest.tasks import routes as tasks
from serpherd_ingest.tracking import anchors, keywords


def create_app(settings: Settings) -> FastAPI:
    stores = Backbone(settings)
    app = service_app(
        "ingest",
        stores,
        needs=("mongodb", "mysql"),
        parts=[first_start(stores)],
        description="The API for clients and admins.",
    )
    app.state.credentials = Credentials(stores)
    app.state.quotas = Quotas(stores)
    app.add_middleware(Timed)
    for feature in (tasks, batches, overview, keywords, anchors, accounts, users, fleet, proxies):
        app.include_router(feature.routes)
    app.include_router(accounts.public)
    return app
