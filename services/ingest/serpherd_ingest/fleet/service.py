"""Servers and the limits on engines. Dispatchers see a change within a second."""

from collections.abc import Sequence
from dataclasses import dataclass

from serpherd.models import Engine, Page, Server, ServerWithSecret
from serpherd_core.domain.fleet import PRIORITY_WEIGHT, STANDARD_WEIGHT
from serpherd_core.domain.tasks.kinds import ANCHOR_TEXT
from serpherd_core.net.signing import new_secret
from serpherd_core.runtime import clock
from serpherd_core.runtime.settings import Settings
from serpherd_core.runtime.vault import Vault
from serpherd_core.stores.records import Row
from serpherd_core.stores.servers import ServerStore
from serpherd_ingest.fields import check_engines
from serpherd_ingest.fleet.schemas import NewServer, ServerChange
from serpherd_ingest.paging import RowPaging, page_of_rows
from serpherd_ingest.responses import or_404, view_of


@dataclass
class FleetService:
    _settings: Settings
    _servers: ServerStore
    _vault: Vault

    @property
    def _engine_names(self) -> tuple[str, ...]:
        return *self._settings.engines, ANCHOR_TEXT.name

    async def add(self, form: NewServer) -> ServerWithSecret:
        check_engines("serves", form.serves or (), self._engine_names)
        secret = form.secret or new_secret()
        values = form.model_dump() | {"name": form.name or form.ip, "current_process": 0}
        server_id = await self._servers.add(values | {"secret": self._vault.encrypt(secret)})
        return ServerWithSecret(**dict(await self.get(server_id)), secret=secret)

    async def page(self, paging: RowPaging) -> Page[Server]:
        rows, cursor = await page_of_rows(self._servers, paging)
        return Page(items=await self._views(rows), next_cursor=cursor)

    async def get(self, server_id: int) -> Server:
        return (await self._views([or_404(await self._servers.get(id=server_id), "server")]))[0]

    async def change(self, server_id: int, form: ServerChange) -> Server:
        check_engines("serves", form.serves or (), self._engine_names)
        await self._servers.change(form.model_dump(exclude_unset=True), id=server_id)
        return await self.get(server_id)

    async def delete(self, server_id: int) -> None:
        values = {"deleted_at": clock.now(), "secret": None}
        or_404(await self._servers.change(values, id=server_id), "server")

    async def replace_secret(self, server_id: int) -> ServerWithSecret:
        secret = new_secret()
        await self._servers.change({"secret": self._vault.encrypt(secret)}, id=server_id)
        return ServerWithSecret(**dict(await self.get(server_id)), secret=secret)

    async def engines(self) -> Page[Engine]:
        limits = (await self._servers.limits_and_counters()).per_minute
        return Page(items=[Engine(name=n, per_minute=limits.get(n)) for n in self._engine_names])

    async def limit_engine(self, name: str, per_minute: int | None) -> Engine:
        or_404(name in self._engine_names, "engine")
        await self._servers.limit_engine(name, per_minute)
        return Engine(name=name, per_minute=per_minute)

    async def _views(self, rows: Sequence[Row]) -> list[Server]:
        recent = (await self._servers.limits_and_counters()).counters.recent
        return [
            view_of(
                Server,
                row,
                is_active=bool(row.is_active),
                is_priority=bool(row.is_priority),
                limit_process=row.limit_process or 0,
                current_process=row.current_process or 0,
                weight=PRIORITY_WEIGHT if row.is_priority else STANDARD_WEIGHT,
                share=recent.get(row.id, 0) / (sum(recent.values()) or 1),
                health="no_secret" if not row.secret else "down" if row.down_since else "up",
            )
            for row in rows
        ]
