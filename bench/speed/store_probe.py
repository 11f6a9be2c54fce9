"""Reads sizes and counts from the stores."""

import asyncio
from typing import Any, Self

from pymongo import AsyncMongoClient
from redis.asyncio import Redis
from sqlalchemy import text

from serpherd_cli.stack import StoreUrls
from serpherd_core.stores.mysql import MySQL


class StoreProbe:
    def __init__(self, urls: StoreUrls) -> None:
        self._mongo: AsyncMongoClient[dict[str, Any]] = AsyncMongoClient(urls.mongo_url)
        self._database = self._mongo.get_default_database()
        self._redis = Redis.from_url(urls.redis_url)
        self._mysql = MySQL(urls.mysql_url)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._mongo.close()
        await self._redis.aclose()
        await self._mysql.close()

    async def sizes(self) -> dict[str, int]:
        """Bytes of Serpherd's documents, of their compressed files and indexes, and in Redis."""
        await self._mongo.admin.command("fsync")  # files grow only at a checkpoint
        stats = await self._database.command("dbStats", freeStorage=1)
        return {
            "logical": stats["dataSize"],
            "on disk": stats["totalSize"] - stats["totalFreeStorageSize"],
            "in Redis": (await self._redis.info("memory"))["used_memory"],
        }

    async def calls(self) -> dict[str, int]:
        """How many requests each has had, or statements for MySQL."""
        ((_, statements),) = await self._mysql.read(text("SHOW GLOBAL STATUS LIKE 'Questions'"))
        return {
            "mongodb": (await self._mongo.admin.command("serverStatus"))["network"]["numRequests"],
            "mysql": int(statements),
            "redis": (await self._redis.info("stats"))["total_reads_processed"],
        }

    async def until_in_lanes(self) -> None:
        """Wait until cache_gate has seen every accepted task."""
        while await self._database.keyword_pool_tasks.find_one({"stage": "new"}):
            await asyncio.sleep(0.2)

    async def waiting(self) -> int:
        return await self._database.keyword_pool_tasks.estimated_document_count()
