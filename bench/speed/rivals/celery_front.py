"""The Celery pipeline's FastAPI front: it takes searches from clients and results from workers."""

import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from anyio import to_thread
from bson import ObjectId
from fastapi import FastAPI
from pydantic import BaseModel

from bench.speed.rivals import celery_stores as stores
from bench.speed.rivals import celery_tasks as tasks

THREADS = 16
POOL_ONLY = {"_id": False, "status": False, "searched": False}


class SearchBody(BaseModel):
    keywords: list[str]
    engine: str = "google"
    device: str = "desktop"
    result_num: int = 10
    webhook_url: str | None = None


class PostedResult(BaseModel):
    task_id: str
    result_status: int
    search_data: dict[str, Any]


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    to_thread.current_default_thread_limiter().total_tokens = THREADS
    stores.create_servers(len(tasks.SERVERS), int(os.environ["BENCH_SLOTS"]))
    yield


app = FastAPI(lifespan=lifespan)


@app.post("/search/", status_code=202)
def search(form: SearchBody, wait: int = 0) -> dict[str, list[stores.Task]]:
    fields = form.model_dump(exclude={"keywords"})
    new = [{"task_id": str(ObjectId()), "keyword": each, **fields} for each in form.keywords]
    stores.pool().insert_many(
        {"_id": task["task_id"], "status": stores.NEW, "searched": 0, **task} for task in new
    )
    with tasks.app.producer_or_acquire() as producer:
        for task in new:
            tasks.search.apply_async((task,), producer=producer, argsrepr="")
    if wait:
        replies = [stores.redis().blpop([f"reply:{task['task_id']}"], wait) for task in new]
        return {"tasks": [json.loads(reply[1]) for reply in replies]}
    return {"tasks": new}


@app.post("/result")
def result(form: PostedResult) -> None:
    """Store a worker's result. A duplicate finds the task answered, and frees no second slot."""
    search_data = json.dumps(form.search_data)
    task = stores.pool().find_one_and_update(
        {"_id": form.task_id, "status": stores.PROCESSING},
        {"$set": {"status": stores.ANSWERED, "search_data": search_data}},
        POOL_ONLY,
    )
    if task:
        stores.free_slot(task.pop("server_id"))
        stores.redis().set(stores.cache_key(task), search_data, ex=stores.CACHE_SECONDS)
        tasks.deliver.apply_async((task, search_data), argsrepr="")
