"""Each tracker's standing: the projection of its checks that lists and alerts are made from."""

from collections.abc import Mapping, Sequence
from functools import partial

from bson import ObjectId
from pymongo import ReplaceOne

from serpherd.stores.mongo import Mongo, Session, among, find
from serpherd.tracking import links, ranks, store
from serpherd.tracking.checks import AnchorsChecked, Check, RankChecked
from serpherd.tracking.links import LinkStanding
from serpherd.tracking.ranks import RankStanding
from serpherd.tracking.trackers import Keyword, Tracker

Standing = RankStanding | LinkStanding

PAGE = 100
CHECKS_AT_ONCE = 20_000  # a few seconds' work, well within a transaction's life


def blank(tracker: Tracker) -> Standing:
    return (RankStanding if isinstance(tracker, Keyword) else LinkStanding)(tracker.subject)


def evolve(standing: Standing, check: Check, tracker: Tracker) -> Standing:
    match standing, check, tracker:
        case RankStanding() as ranking, RankChecked() as ranked, Keyword() as keyword:
            return ranks.evolve(ranking, ranked, keyword)
        case LinkStanding() as known, AnchorsChecked() as crawled, _:
            return links.evolve(known, crawled)
    raise TypeError(f"check {check.id} is not of the same kind as its tracker")


async def load(
    mongo: Mongo, trackers: Sequence[Tracker], session: Session | None = None
) -> dict[str, Standing]:
    """One that is missing, or is about an earlier target, is worked out from the checks."""
    subjects = {tracker.id: tracker.subject for tracker in trackers}
    stored: dict[str, Standing] = {
        str(document["_id"]): store.decode(document, Standing)
        for document in await find(mongo.standings, {"_id": among(subjects)}, session=session)
        if document["subject"] == subjects[str(document["_id"])]
    }
    return stored | await fold(mongo, [t for t in trackers if t.id not in stored], session)


async def fold(
    mongo: Mongo, trackers: Sequence[Tracker], session: Session | None = None
) -> dict[str, Standing]:
    by_id = {tracker.id: tracker for tracker in trackers}
    standings = {tracker.id: blank(tracker) for tracker in trackers}
    async for checks in store.checks_of(mongo, list(by_id), {}, session):
        for check in checks:
            standings[check.tracker] = evolve(standings[check.tracker], check, by_id[check.tracker])
    return standings


async def save(mongo: Mongo, standings: Mapping[str, Standing], session: Session) -> None:
    """The caller has locked the trackers."""
    writes = [
        ReplaceOne({"_id": ObjectId(tracker_id)}, store.encode(standing), upsert=True)
        for tracker_id, standing in standings.items()
    ]
    if writes:
        await mongo.standings.bulk_write(writes, session=session)


async def rebuild(mongo: Mongo, tracker_ids: Sequence[str]) -> None:
    """Safe beside a scheduler that is recording checks, since both lock the trackers."""

    async def write(some: Sequence[str], session: Session) -> None:
        trackers = await store.lock(mongo, some, session)
        await save(mongo, await fold(mongo, trackers, session), session)

    theirs = {"tracker": {"$in": list(tracker_ids)}}
    many = await mongo.checks.count_documents(theirs, limit=CHECKS_AT_ONCE) == CHECKS_AT_ONCE
    for some in [[each] for each in tracker_ids] if many else [tracker_ids]:
        await mongo.transaction(partial(write, some))


async def rebuild_all(mongo: Mongo) -> None:
    for collection in store.collections(mongo):
        async for trackers in store.pages(collection, {}, PAGE):
            await rebuild(mongo, [tracker.id for tracker in trackers])
