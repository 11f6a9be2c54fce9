"""The Celery pipeline's stores, as durable as Serpherd's. Each process connects on first use."""

import os
import threading
from functools import cache
from typing import Any

import pymysql
from pymongo import MongoClient
from pymongo.collection import Collection
from redis import Redis
from sqlalchemy import make_url

CACHE_SECONDS = 300
NEW, PROCESSING, ANSWERED = range(3)

Task = dict[str, Any]
_thread = threading.local()


@cache
def pool() -> Collection[Task]:
    client: MongoClient[Task] = MongoClient(
        os.environ["SERPHERD_MONGO_URL"], w="majority", journal=True
    )
    return client.celery.keyword_pool_tasks


@cache
def redis() -> Redis:
    return Redis.from_url(os.environ["SERPHERD_REDIS_URL"])


def cache_key(task: Task) -> str:
    return "celery:{engine}:{device}:{result_num}:{keyword}".format_map(task)


def _sql(statement: str, *values: object) -> int:
    """Run and commit one statement on this thread's connection. Gives the rows changed."""
    if not hasattr(_thread, "cursor"):
        login = make_url(os.environ["SERPHERD_MYSQL_URL"]).translate_connect_args(username="user")
        _thread.cursor = pymysql.connect(**login, autocommit=True, ssl_disabled=True).cursor()
    return int(_thread.cursor.execute(statement, values))


def create_servers(count: int, slots: int) -> None:
    _sql("DROP TABLE IF EXISTS celery_servers")
    _sql("CREATE TABLE celery_servers (id INT PRIMARY KEY, limit_process INT, current_process INT)")
    for server_id in range(count):
        _sql("INSERT INTO celery_servers VALUES (%s, %s, 0)", server_id, slots)


def take_slot(server_id: int) -> bool:
    take = (
        "UPDATE celery_servers SET current_process = current_process + 1"
        " WHERE id = %s AND current_process < limit_process"
    )
    return _sql(take, server_id) == 1


def free_slot(server_id: int) -> None:
    _sql("UPDATE celery_servers SET current_process = current_process - 1 WHERE id = %s", server_id)
