"""Purges finished tasks, their events and spent notices once they are old enough."""

from serpherd import clock
from serpherd.stores import usage
from serpherd.stores.backbone import Backbone
from serpherd.stores.mongo import among

PAGE = 1000


async def purge(stores: Backbone) -> None:
    mongo, now = stores.mongo, clock.now()
    cutoff = clock.after(now, -stores.settings.retention_days * 86_400)
    await usage.roll_up(mongo, now, at_least_until=cutoff)  # usage outlives the tasks
    cutoff = min(cutoff, await usage.rolled_up_until(mongo))
    await mongo.notices.delete_many({"deliver_at": None, "created_at": {"$lt": cutoff}})

    old = mongo.finished.find({"finished_at": {"$lt": cutoff}}, ["_id"], batch_size=PAGE)
    while page := [str(row["_id"]) for row in await old.to_list(PAGE)]:
        tasks = (await stores.log.load(page)).values()
        owing = [task for task in tasks if task.deliver_at or task.owes_settling or task.lease]
        await stores.log.deliveries.write(owing)  # a crash may have cut a redelivery short
        spent = among(set(page) - {task.id for task in owing})
        # Without its first entry a stream is no task, so a crash here cannot revive one.
        await mongo.events.delete_many({"task": spent, "seq": 1})
        await mongo.events.delete_many({"task": spent})
        await mongo.finished.delete_many({"_id": spent})
