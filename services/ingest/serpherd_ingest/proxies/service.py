"""Adding, showing and changing proxies. No answer holds a password."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from serpherd.models import Page, Proxy, ProxyImport, Rest
from serpherd_core.domain.proxies import ProxyRecord
from serpherd_core.runtime.vault import Vault
from serpherd_core.stores.proxies import ProxyStore
from serpherd_core.stores.records import Row
from serpherd_ingest.files.uploads import decode_text
from serpherd_ingest.paging import RowPaging, page_of_rows
from serpherd_ingest.proxies.list_files import read_list
from serpherd_ingest.proxies.schemas import NewProxy, ProxyChange
from serpherd_ingest.responses import duplicate_is_409, or_404, view_of

CLASH = "A proxy with this scheme, host, port and username exists already."


@dataclass
class ProxyService:
    _proxies: ProxyStore
    _vault: Vault

    async def add(self, form: NewProxy) -> Proxy:
        with duplicate_is_409(CLASH):
            return await self.get(await self._proxies.add(self._columns(form.model_dump())))

    async def import_file(self, content: bytes, scheme: str, encoding: str | None) -> ProxyImport:
        def read() -> tuple[list[dict[str, Any]], str]:
            text, used = decode_text(content, encoding)
            distinct = {(p.scheme, p.host, p.port, p.username): p for p in read_list(text, scheme)}
            return [self._columns(proxy.model_dump()) for proxy in distinct.values()], used

        rows, used = await asyncio.to_thread(read)
        created = await self._proxies.add_or_update(rows)
        return ProxyImport(created=created, updated=len(rows) - created, encoding=used)

    async def page(self, paging: RowPaging) -> Page[Proxy]:
        rows, cursor = await page_of_rows(self._proxies, paging)
        return Page(items=await self._views(rows), next_cursor=cursor)

    async def get(self, proxy_id: int) -> Proxy:
        return (await self._views([or_404(await self._proxies.get(id=proxy_id), "proxy")]))[0]

    async def change(self, proxy_id: int, form: ProxyChange) -> Proxy:
        with duplicate_is_409(CLASH):
            values = self._columns(form.model_dump(exclude_unset=True))
            await self._proxies.change(values, id=proxy_id)
        return await self.get(proxy_id)

    async def delete(self, proxy_id: int) -> None:
        or_404(await self._proxies.delete(proxy_id), "proxy")

    def _columns(self, values: dict[str, Any]) -> dict[str, Any]:
        if "username" in values:
            values["username"] = values["username"] or ""  # NULLs would slip past the unique index
        if "password" in values:
            values["password"] = self._vault.encrypt(text) if (text := values["password"]) else None
        return values

    async def _views(self, rows: Sequence[Row]) -> list[Proxy]:
        proxy_ids = [row.id for row in rows]
        totals, rests = await self._proxies.totals(proxy_ids), await self._proxies.rests(proxy_ids)

        def one(row: Row) -> Proxy:
            successes, captchas, errors, *_ = totals.get(row.id, ProxyRecord())
            uses = successes + captchas + errors
            return view_of(
                Proxy,
                row,
                **{"successes": successes, "captchas": captchas, "errors": errors},
                username=row.username or None,
                has_password=bool(row.password),
                last_used_at=datetime.fromtimestamp(row.turn / 1e6, UTC) if row.turn else None,
                success_rate=successes / uses if uses else None,
                captcha_rate=captchas / uses if uses else None,
                resting=[
                    Rest(site=r.site, until=r.rest_until) for r in rests if r.proxy_id == row.id
                ],
            )

        return [one(row) for row in rows]
