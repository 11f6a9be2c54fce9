"""Adding, showing and changing proxies. No answer holds a password."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from serpherd.models import Changed, Proxy, ProxyImport, ProxyPage, Rest, SetAside
from serpherd_core.domain.pacing.ways import REACH
from serpherd_core.runtime import clock
from serpherd_core.runtime.vault import Vault
from serpherd_core.stores.paces import PaceStore
from serpherd_core.stores.proxies import ProxyStore, Selection
from serpherd_core.stores.records import Row
from serpherd_ingest.files.uploads import decode_text
from serpherd_ingest.paging import page_of
from serpherd_ingest.proxies import schemas as s
from serpherd_ingest.proxies.list_files import read_list
from serpherd_ingest.responses import duplicate_is_409, or_404, view_of

CLASH = "A proxy with this scheme, host, port and username exists already."


@dataclass
class ProxyService:
    _proxies: ProxyStore
    _paces: PaceStore
    _vault: Vault

    async def add(self, form: s.NewProxy) -> Proxy:
        with duplicate_is_409(CLASH):
            return await self.get(await self._proxies.add(self._columns(form.model_dump())))

    async def import_file(self, content: bytes, options: s.ImportOptions) -> ProxyImport:
        defaults = options.model_dump(exclude={"encoding"}, exclude_none=True)

        def read() -> tuple[list[dict[str, Any]], str]:
            text, used = decode_text(content, options.encoding)
            distinct = {
                (p.scheme, p.host, p.port, p.username): p for p in read_list(text, defaults)
            }
            return [self._columns(proxy.model_dump()) for proxy in distinct.values()], used

        rows, used = await asyncio.to_thread(read)
        created = await self._proxies.add_or_update(rows, defaults.keys() & {"rotating"})
        return ProxyImport(created=created, updated=len(rows) - created, encoding=used)

    async def page(self, paging: s.ProxyPaging) -> ProxyPage:
        which = Selection(text=paging.text)
        found = await self._proxies.selected(which, paging.cursor, paging.limit + 1)
        rows, cursor = page_of(found, paging.limit, lambda row: row.id)
        total = await self._proxies.count(which)
        return ProxyPage(items=await self._views(rows), next_cursor=cursor, total=total)

    async def get(self, proxy_id: int) -> Proxy:
        return (await self._views([or_404(await self._proxies.get(id=proxy_id), "proxy")]))[0]

    async def change(self, proxy_id: int, form: s.ProxyChange) -> Proxy:
        with duplicate_is_409(CLASH):
            values = self._columns(form.model_dump(exclude_unset=True))
            await self._proxies.change_all(Selection([proxy_id]), values)
        return await self.get(proxy_id)

    async def delete(self, proxy_id: int) -> None:
        or_404(await self._proxies.delete_all(Selection([proxy_id])), "proxy")

    async def change_all(self, form: s.ProxiesChange) -> Changed:
        values = form.model_dump(include=set(s.ProxyTraits.model_fields), exclude_unset=True)
        return Changed(count=await self._proxies.change_all(form.selection(), values))

    async def delete_all(self, form: s.SomeProxies) -> Changed:
        return Changed(count=await self._proxies.delete_all(form.selection()))

    def _columns(self, values: dict[str, Any]) -> dict[str, Any]:
        if "username" in values:
            values["username"] = values["username"] or ""  # NULLs would slip past the unique index
        if "password" in values:
            values["password"] = self._vault.encrypt(text) if (text := values["password"]) else None
        return values

    async def _views(self, rows: Sequence[Row]) -> list[Proxy]:
        rests: dict[int, list[Rest]] = defaultdict(list)
        set_aside: dict[int, list[SetAside]] = defaultdict(list)
        for proxy_id, site, pace in await self._paces.on_sites([row.id for row in rows]):
            until = datetime.fromtimestamp(pace.rest_until, UTC)
            if site.startswith(REACH) and pace.rests:  # until a task has got through it
                server_id = int(site.removeprefix(REACH))
                set_aside[proxy_id].append(SetAside(server_id=server_id, until=until))
            elif until > clock.now():
                rests[proxy_id].append(Rest(site=site, until=until))

        def one(row: Row) -> Proxy:
            uses = row.successes + row.captchas + row.errors
            return view_of(
                Proxy,
                row,
                username=row.username or None,
                has_password=bool(row.password),
                last_used_at=datetime.fromtimestamp(row.turn / 1e6, UTC) if row.turn else None,
                success_rate=row.successes / uses if uses else None,
                captcha_rate=row.captchas / uses if uses else None,
                resting=rests[row.id],
                set_aside=set_aside[row.id],
            )

        return [one(row) for row in rows]
