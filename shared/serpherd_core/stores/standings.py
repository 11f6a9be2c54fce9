"""Each tracker's standing, which is a projection of its checks."""

from collections.abc import Mapping, Sequence
from functools import partial

from bson import ObjectId
from pymongo import ReplaceOne

from serpherd_core.domain.tracking.standings import Standing, blank, evolve
from serpherd_core.domain.tracking.trackers import Tracker
from serpherd_core.stores import mongo as m
from serpherd_core.stores.checks import CheckFilter, CheckStore
from serpherd_core.stores.trackers import COLLECTIONS, TrackerFilter, TrackerStore

CHECKS_AT_ONCE = 20_000  # a few seconds' work, well within a transaction's life


class StandingStore:
    def __init__(self, mongo: m.Mongo, trackers: TrackerStore, checks: CheckStore) -> None:
        self._standings, self._trackers, self._checks = mongo.database.standings, trackers, checks

    async def load(
        self, trackers: Sequence[Tracker], session: m.Session | None = None
    ) -> dict[str, Standing]:
        """One that is missing, or is about an earlier target, is worked out from the checks."""
        subjects = {tracker.id: tracker.subject for tracker in trackers}
        stored: dict[str, Standing] = {
            str(document["_id"]): m.decode(document, Standing)
            for document in await m.find(
                self._standings, {"_id": m.among(subjects)}, session=session
            )
            if document["subject"] == subjects[str(document["_id"])]
        }
        return stored | await self._fold([t for t in trackers if t.id not in stored], session)

    async def save(self, standings: Mapping[str, Standing], session: m.Session) -> None:
        """The caller has locked the trackers."""
        if standings:
            these = standings.items()
            writes = [ReplaceOne({"_id": ObjectId(i)}, m.encode(s), upsert=True) for i, s in these]
            await self._standings.bulk_write(writes, session=session)

    async def rebuild(self, tracker_ids: Sequence[str]) -> None:
        """Safe beside a scheduler that is recording checks, since both lock the trackers."""

        async def write(some: Sequence[str], session: m.Session) -> None:
            trackers = await self._trackers.lock(some, session)
            await self.save(await self._fold(trackers, session), session)

        many = await self._checks.count(CheckFilter(tracker_ids), CHECKS_AT_ONCE) == CHECKS_AT_ONCE
        for some in [[each] for each in tracker_ids] if many else [tracker_ids]:
            await self._trackers.transactions.run(partial(write, some))

    async def rebuild_all(self) -> None:
        for kind in COLLECTIONS:
            async for trackers in self._trackers.pages(TrackerFilter(kind), 100):
                await self.rebuild([tracker.id for tracker in trackers])

    async def _fold(
        self, trackers: Sequence[Tracker], session: m.Session | None
    ) -> dict[str, Standing]:
        by_id = {tracker.id: tracker for tracker in trackers}
        folded = {tracker.id: blank(tracker) for tracker in trackers}
        async for checks in self._checks.pages(CheckFilter(list(by_id)), session):
            for check in checks:
                folded[check.tracker] = evolve(folded[check.tracker], check, by_id[check.tracker])
        return folded
