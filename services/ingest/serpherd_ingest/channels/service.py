"""Adding, changing and testing a user's channels."""

import asyncio
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

from msgspec.structs import asdict, replace

from serpherd import models
from serpherd.models.channels import Service
from serpherd_core.domain import ids
from serpherd_core.domain.channels.channels import Channel
from serpherd_core.net.channels import sending
from serpherd_core.net.channels.messages import Message, Order
from serpherd_core.runtime import clock
from serpherd_core.runtime.budget import SharedBudget
from serpherd_core.runtime.settings import Settings
from serpherd_core.runtime.vault import Vault
from serpherd_core.stores.channels import ChannelStore
from serpherd_core.stores.notices import Notice, NoticeStore
from serpherd_core.stores.trackers import new_id
from serpherd_core.stores.transactions import Transactions
from serpherd_core.web.problems import ProblemError, invalid
from serpherd_ingest.accounts.credentials import Account
from serpherd_ingest.channels.schemas import NewChannel
from serpherd_ingest.responses import or_404

MOST_CHANNELS = 100
READ_SECONDS = 20
TRIAL = Message("A test from Serpherd", "This channel works.", (), "channels")


def channel_view(channel: Channel) -> models.Channel:
    shown = models.Channel.model_fields
    return models.Channel(**{k: value for k, value in asdict(channel).items() if k in shown})


@dataclass
class ChannelService:
    _settings: Settings
    store: ChannelStore
    _notices: NoticeStore
    _transactions: Transactions
    _vault: Vault

    def __post_init__(self) -> None:
        self._children = SharedBudget(2, 1)

    async def get(self, caller: Account, channel_id: str) -> Channel:
        channel = await self.store.get(channel_id) if ids.is_id(channel_id) else None
        return or_404(channel if channel and channel.owner == caller.id else None, "channel")

    async def add(self, caller: Account, form: NewChannel) -> Channel:
        if len(await self.store.owned_by(caller.id)) >= MOST_CHANNELS:
            raise ProblemError(409, f"You have {MOST_CHANNELS} channels, which is the limit.")
        fields = await self._checked(caller, form.model_dump())
        fields["name"] = form.name or fields["service"].capitalize()
        now = clock.now()
        channel = Channel(id=new_id(), owner=caller.id, created_at=now, updated_at=now, **fields)
        await self.store.add(channel := replace(channel, next_report_at=channel.report_after(now)))
        return channel

    async def change(self, caller: Account, channel: Channel, fields: dict[str, Any]) -> Channel:
        fields = await self._checked(caller, fields) | {"updated_at": clock.now()}
        new = replace(channel, **fields)
        fields["name"] = new.name or new.service.capitalize()
        if fields.keys() & {"topics", "timezone"}:
            fields["next_report_at"] = new.report_after(clock.now())
        or_404(await self.store.change(channel.id, fields), "channel")
        return replace(channel, **fields)

    async def _checked(self, caller: Account, fields: dict[str, Any]) -> dict[str, Any]:
        """The fields as they are stored."""
        if "topics" in fields:
            fields = fields | {"topics": tuple(dict.fromkeys(fields["topics"]))}
            if "servers" in fields["topics"] and not caller.is_admin:
                raise invalid(("topics", "only an admin may be told of servers"))
        if "url" not in fields:
            return fields
        url, allowed = fields["url"].strip(), tuple(map(str, self._settings.allow_networks))
        async with self._children.holding(caller.id, 1):
            read = await sending.run(Order(url, allowed), READ_SECONDS)
        if read.error:
            raise invalid(("url", read.error))
        return fields | {"url": self._vault.encrypt(url), "service": cast(Service, read.service)}

    async def send_trial(self, channel: Channel, message: Message) -> Notice:
        """Gives it once it has been tried, or as it is after the time that a try may take."""
        notice = replace(Notice.to(channel, new_id(), "test", message, clock.now()), is_trial=True)
        await self._transactions.run(partial(self._notices.add, [notice]))
        give_up_at = clock.monotonic() + self._settings.webhook_timeout_seconds + 5
        while not notice.tries and clock.monotonic() < give_up_at:
            await asyncio.sleep(0.2)
            (notice,) = await self._notices.load([notice.id])
        return notice
