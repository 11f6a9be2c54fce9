"""The secrets that sign each user's webhooks."""

from datetime import datetime

from sqlalchemy import select

from serpherd import clock
from serpherd.batching import Batcher
from serpherd.outages import patiently
from serpherd.stores.backbone import Backbone
from serpherd.stores.tables import users

OWNERS = select(users.c.id, users.c.webhook_secret_version, users.c.old_webhook_secret_until)


class Signers:
    def __init__(self, stores: Backbone) -> None:
        self._stores = stores
        self._known: dict[int, tuple[datetime, list[str]]] = {}
        self._batcher = Batcher(self._read, limit=5000)

    async def secrets(self, owner: int, asked_at: datetime) -> list[str]:
        """The owner's secret, and the one before it during a rotation. None for a deleted user.

        They were read within the last second, and after the owner asked for this webhook.
        This waits for as long as MySQL is down.
        """
        known, fresh = self._known.get(owner), max(asked_at, clock.after(clock.now(), -1))
        return known[1] if known and known[0] > fresh else await self._batcher.submit(owner)

    def read_ahead(self, owner: int) -> None:
        self._batcher.submit(owner).cancel()  # it is read all the same, but nobody waits

    async def _read(self, owners: list[int]) -> list[list[str]]:
        now = clock.now()
        living = OWNERS.where(users.c.id.in_(set(owners)), users.c.deleted_at.is_(None))
        rows = await patiently(lambda: self._stores.mysql.read(living))
        self._known |= {owner: (now, []) for owner in owners}
        for owner, version, overlap_until in rows:
            versions = (
                [version, version - 1] if overlap_until and overlap_until > now else [version]
            )
            self._known[owner] = (
                now,
                [self._stores.vault.webhook_secret(owner, v) for v in versions],
            )
        return [self._known[owner][1] for owner in owners]
