"""Keeps a site's `Crawl-delay` between this worker's tasks."""

import asyncio
import time

from yarl import URL

LONGEST_SECONDS = 10  # a task that waits holds its slot


class CrawlDelays:
    def __init__(self) -> None:
        self._free_at: dict[URL, float] = {}

    async def take_turn(self, site: URL, delay: float | None) -> None:
        """The first visit goes at once."""
        if not delay:
            return
        now = time.monotonic()
        self._free_at = {each: at for each, at in self._free_at.items() if at > now}
        turn = self._free_at.get(site, now)
        self._free_at[site] = turn + min(delay, LONGEST_SECONDS)
        await asyncio.sleep(turn - now)
