"""Pool documents that another program wrote become the first admin's tasks, under their own ids."""

from collections import Counter
from functools import partial
from urllib.parse import parse_qs, urlsplit

import structlog
from bson import ObjectId, json_util
from pydantic import ValidationError

from serpherd import clock, ids
from serpherd.rules.events import Options, TaskCreated
from serpherd.rules.queries import Kind, Query, identity
from serpherd.rules.task import Task
from serpherd.stores.backbone import Backbone
from serpherd.stores.mongo import Collection, Document, Session, find, in_batch
from serpherd.web.problems import ProblemError
from serpherd_ingest.fields import split_url
from serpherd_ingest.tasks.schemas import AnchorFields, SearchFields

log = structlog.get_logger()

FOREIGN = {"stage": None}
PAGE = 1000


async def adopt_pool_documents(stores: Backbone, admin: int) -> None:
    sizes: Counter[str] = Counter()  # neighbouring ids form a batch
    for kind, pool in stores.mongo.pools.items():
        while documents := await find(pool, FOREIGN, limit=PAGE):
            tasks, unreadable = [], []
            for document in documents:
                try:
                    tasks.append(await _task(stores, admin, kind, document, sizes))
                except (ValueError, ProblemError) as error:
                    unreadable.append(_parked(document, error))
            replace = partial(_remove, stores, pool, documents, unreadable)
            await stores.log.create(tasks, first=replace)
            log.info("pool documents adopted", adopted=len(tasks), parked=len(unreadable))


async def _remove(
    stores: Backbone,
    pool: Collection,
    old: list[Document],
    parked: list[Document],
    session: Session,
) -> None:
    await pool.delete_many({"_id": {"$in": [each["_id"] for each in old]}}, session=session)
    if parked:
        await stores.mongo.parked.insert_many(parked, session=session)


async def _task(
    stores: Backbone, admin: int, kind: Kind, document: Document, sizes: Counter[str]
) -> Task:
    if not isinstance(document["_id"], ObjectId):
        raise ValueError("its _id is not an ObjectId")
    task_id, now = str(document["_id"]), clock.now()
    if (batch_id := ids.batch_of(task_id)) not in sizes:
        sizes[batch_id] = await stores.log.pools.count({"_id": in_batch(batch_id)})
    query = _query(stores, kind, document)
    hook = parse_qs(urlsplit(str(document.get("webhook_url"))).query).get("hook_url", [None])[0]
    if hook:
        split_url(hook)
    expires_at = clock.after(now, stores.settings.queue_seconds)
    created = TaskCreated(admin, query, identity(query), Options(hook), sizes[batch_id], expires_at)
    return Task(task_id, created, now)


def _query(stores: Backbone, kind: Kind, document: Document) -> Query:
    # Go writes zero values for what was never set.
    given = {name: value for name, value in document.items() if value}
    if given.get("geo_location") == {"lat": 0, "lng": 0}:
        del given["geo_location"]
    if kind == "anchor_text":
        return AnchorFields(
            **{k: v for k, v in given.items() if k in AnchorFields.model_fields}
        ).query()
    known = {*SearchFields.SINGULARS, *SearchFields.model_fields}
    return SearchFields(**{k: v for k, v in given.items() if k in known}).queries(stores.settings)[
        0
    ]


def _parked(document: Document, error: Exception) -> Document:
    cause = error.errors(include_input=False) if isinstance(error, ValidationError) else error
    reason = f"A pool document could not be adopted: {cause}"[:2000]
    body = json_util.dumps(document).encode()
    return {"service": "ingest", "error": reason, "parked_at": clock.now(), "body": body}
