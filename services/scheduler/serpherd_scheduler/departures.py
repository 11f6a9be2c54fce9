"""Ends the work that a deleted user left behind."""

from sqlalchemy import select

from serpherd import clock
from serpherd.rules import lifecycle
from serpherd.stores.backbone import Backbone
from serpherd.stores.tables import users
from serpherd.tracking import store

PAGE = 1000
LOCKED_OUT_SECONDS = 10  # by then no replica still accepts the user's requests


async def clear_departed(stores: Backbone) -> bool:
    now = clock.now()
    departed = select(users.c.id, users.c.deleted_at).where(
        users.c.deleted_at.is_not(None), users.c.cleared_at.is_(None)
    )
    more = False
    for owner, deleted_at in await stores.mysql.read(departed):
        for collection in store.collections(stores.mongo):  # first, so that no new run starts
            async for trackers in store.pages(collection, {"owner": owner}, PAGE):
                await store.remove(stores.mongo, collection, [each.id for each in trackers])
        unfinished = {"owner": owner, "stage": {"$ne": "settling"}}
        if task_ids := await stores.log.pools.ids(unfinished, limit=PAGE):
            await stores.log.apply(lifecycle.cancel, task_ids)
            more = True
        elif now > clock.after(deleted_at, LOCKED_OUT_SECONDS):
            await stores.mysql.write(
                users.update().where(users.c.id == owner).values(cleared_at=now)
            )
    return more
