"""The Celery pipeline's two tasks: answer from the cache or dispatch, and deliver a result."""

import itertools
import json
import os
import time

import urllib3
from celery import Celery

from bench.speed.rivals import celery_stores as stores
from bench.speed.rivals.celery_stores import Task

SERVERS = os.environ["BENCH_SERVERS"].split()
RESULT_URL = f"http://127.0.0.1:{os.environ['BENCH_PORT']}/result"
FULL_SECONDS = 0.02

app = Celery(broker=os.environ["SERPHERD_AMQP_URL"])
app.conf.update(
    broker_transport_options={"confirm_publish": True},
    broker_pool_limit=64,
    task_default_queue=f"celery{os.environ['BENCH_PORT']}",  # each pool has a queue of its own
    task_default_queue_type="quorum",
    task_acks_late=True,
    task_reject_on_worker_lost=True,
    task_ignore_result=True,
    worker_enable_remote_control=False,
)
http = urllib3.PoolManager(maxsize=64, timeout=10, headers={"content-type": "application/json"})
turns = itertools.cycle(range(len(SERVERS)))
task = app.task(autoretry_for=(urllib3.exceptions.HTTPError,), retry_backoff=True, max_retries=9)


@task
def search(task: Task) -> None:
    if cached := stores.redis().get(stores.cache_key(task)):
        _finish(task, json.loads(cached), cached=True)
        return
    server_id = _wait_for_slot()
    running = {"status": stores.PROCESSING, "server_id": server_id}
    stores.pool().update_one({"_id": task["task_id"]}, {"$set": running, "$inc": {"searched": 1}})
    try:
        _post(f"{SERVERS[server_id]}/search", task | {"webhook_url": RESULT_URL})
    except urllib3.exceptions.HTTPError:
        stores.free_slot(server_id)
        raise


@task
def deliver(task: Task, search_data: str) -> None:
    _finish(task, json.loads(search_data), cached=False)


def _wait_for_slot() -> int:
    """Poll until the front frees a slot, which is cheaper than a retry through the broker."""
    while True:
        for server_id in itertools.islice(turns, len(SERVERS)):
            if stores.take_slot(server_id):
                return server_id
        time.sleep(FULL_SECONDS)


def _finish(task: Task, search_data: object, cached: bool) -> None:
    data = task | {"cached": cached, "search_data": search_data}
    if task["webhook_url"]:
        _post(task["webhook_url"], {"type": "task.completed", "data": data})
    else:  # the front is waiting for it
        stores.redis().rpush(f"reply:{task['task_id']}", json.dumps(data))
    stores.pool().delete_one({"_id": task["task_id"]})


def _post(url: str, body: Task) -> None:
    if (status := http.request("POST", url, body=json.dumps(body).encode()).status) >= 300:
        raise urllib3.exceptions.HTTPError(f"{url} answered {status}")
