"""Limits on each user's requests, waiting tasks and failed logins."""

import asyncio
import time
from collections import Counter

from serpherd_core.runtime.settings import Settings
from serpherd_core.stores.pools import PoolStore
from serpherd_core.stores.redis import Redis
from serpherd_core.web.problems import retry_later
from serpherd_ingest.accounts.credentials import Account, digest
from serpherd_ingest.tasks.backlog_sizes import BacklogSizes

WINDOW_SECONDS = 60
LOGINS_PER_WINDOW = 5
VISITS_PER_WINDOW = 120
REFRESHES_PER_WINDOW = 1200  # what several open pages of the console ask for


class Quotas:
    def __init__(
        self, settings: Settings, pools: PoolStore, sizes: BacklogSizes, redis: Redis
    ) -> None:
        self._sizes = sizes
        self._settings, self._pools, self._redis = settings, pools, redis
        self._local: Counter[str] = Counter()
        self._local_until = 0.0
        self._spare: dict[str, tuple[int, float]] = {}  # counted ahead, and when their window ends
        self._pooled, self._pooled_until, self._counting = 0, 0.0, asyncio.Lock()

    async def count_request(self, account: Account, is_refresh: bool = False) -> None:
        """Pages that refresh themselves are counted apart, so that they starve nothing else."""
        if account.is_admin:
            return
        limit, what = account.requests_per_minute or self._settings.requests_per_minute, "requests"
        if is_refresh:
            limit, what = max(limit, REFRESHES_PER_WINDOW), "refreshes"
        key = f"quota:{what}:{account.id}"
        if spare := self._spare_now(key):
            self._spare[key] = spare - 1, self._spare[key][1]
            return
        # Most requests so need no call to Redis. A limit under 2,000 is counted one by one.
        block = max(1, limit // 1000)
        count, seconds_left = await self._tally(key, block)
        spare = max(0, min(block - 1, limit - count + block - 1)) + self._spare_now(key)
        self._spare[key] = spare, time.monotonic() + seconds_left
        if count - block >= limit:
            detail = f"You have passed your limit of {limit} {what} a minute."
            raise retry_later(429, detail, seconds_left)

    def _spare_now(self, key: str) -> int:
        spare, until = self._spare.get(key, (0, 0))
        return spare if time.monotonic() < until else 0

    async def count_visit(self, link: str) -> None:
        """A public link has a limit of its own, so that it cannot use up its owner's."""
        count, seconds_left = await self._tally(f"quota:visits:{link}")
        if count > VISITS_PER_WINDOW:
            raise retry_later(429, "This link has been opened too often. Try soon.", seconds_left)

    async def check_room(self, account: Account, new_tasks: int) -> None:
        limit = account.max_waiting_tasks or self._settings.max_waiting_tasks
        if account.is_admin or await self._pooled_with(new_tasks) <= limit:  # the usual case
            return
        if (waiting := await self._sizes.of(account.id)) + new_tasks > limit:
            detail = f"{waiting} waiting tasks and {new_tasks} new ones pass your limit of {limit}."
            raise retry_later(429, detail, 30)
        self._sizes.note_added(account.id, new_tasks)

    async def _pooled_with(self, new_tasks: int) -> int:
        """Everyone's tasks: the pools' size a moment ago, and what this replica has seen since."""
        if time.monotonic() > self._pooled_until:
            async with self._counting:  # once, for all the requests that come meanwhile
                if time.monotonic() > self._pooled_until:
                    self._pooled = await self._pools.size()
                    self._pooled_until = time.monotonic() + 1
        self._pooled += new_tasks
        return self._pooled

    async def count_login(self, email: str) -> None:
        """Counted before the password is checked, so that parallel guesses gain nothing."""
        count, seconds_left = await self._tally(_logins(email))
        if count > LOGINS_PER_WINDOW:
            raise retry_later(429, "Too many failed logins. Wait, then try again.", seconds_left)

    async def reset_logins(self, email: str) -> None:
        self._local.pop(_logins(email), None)
        await self._redis.reset(_logins(email))

    async def _tally(self, key: str, more: int = 1) -> tuple[int, float]:
        """Add to a window's count. Without Redis, each replica counts for itself."""
        if tally := await self._redis.count(key, WINDOW_SECONDS, more):
            return tally
        if (now := time.monotonic()) > self._local_until:
            self._local.clear()
            self._local_until = now + WINDOW_SECONDS
        self._local[key] += more
        return self._local[key], self._local_until - now


def _logins(email: str) -> str:
    return f"quota:logins:{digest(email.lower())}"
