"""Shared scrapes: when a task ends, identical tasks that still wait get its outcome."""

from collections.abc import Sequence
from functools import partial
from itertools import islice

from serpherd.rules import lifecycle
from serpherd.rules.events import Announcement, ScrapeJoined
from serpherd.rules.lanes import Lane
from serpherd.stores.eventlog import EventLog

AT_ONCE = 250


async def share(log: EventLog, heard: Sequence[Announcement]) -> None:
    # A task may join a leader that has only just ended, so a join is checked too.
    pairs = [(a.task_id, a.event.leader) for a in heard if isinstance(a.event, ScrapeJoined)]
    # Its pool document may still invite followers, if whoever ended it died half-way.
    await log.apply(lifecycle.unchanged, {leader for _, leader in pairs})
    ended: dict[str, list[str]] = {}
    scrapes = [each for each in heard if each.ends_scrape]
    for each in scrapes:
        ended.setdefault(each.identity, []).append(each.task_id)
    identities = ((each.identity, Lane.parse(each.lane)) for each in scrapes)
    for twin in await log.pools.twins(identities, {"began_at": None}):
        pairs += [(str(twin["_id"]), leader) for leader in ended[twin["identity"]]]

    remaining = iter(pairs)
    while chunk := list(islice(remaining, AT_ONCE)):
        leaders = await log.load({leader for _, leader in chunk})
        await log.commit(
            (follower, partial(lifecycle.share, leader=leaders[leader]))
            if leader in leaders
            else (follower, partial(lifecycle.unjoin, leader=leader))
            for follower, leader in chunk
        )
