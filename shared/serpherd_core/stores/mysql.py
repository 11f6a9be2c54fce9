"""The connection to MySQL."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import sqlalchemy
from sqlalchemy import Executable, make_url, text
from sqlalchemy.exc import DBAPIError, IntegrityError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from serpherd_core.runtime.outages import OutageError
from serpherd_core.stores import DuplicateError

T = TypeVar("T")
Row = sqlalchemy.Row[*tuple[Any, ...]]

TIMEOUT_SECONDS = 30
COLLISIONS = frozenset({1205, 1213})  # a lock time-out, a deadlock
# Too many connections, shutting down, read-only after a fail-over, or killed; and the client's own.
UNAVAILABLE = frozenset({1040, 1053, 1290, 1317, 1836, 1927, 4031, *range(2000, 3000)})


def error_code(error: DBAPIError) -> int | None:
    code = error.orig.args[0] if error.orig and error.orig.args else None
    return code if isinstance(code, int) else None


def _engine(url: str, isolation: str) -> AsyncEngine:
    return create_async_engine(
        make_url(url).set(drivername="mysql+asyncmy").update_query_dict({"charset": "utf8mb4"}),
        isolation_level=isolation,
        skip_autocommit_rollback=True,
        pool_size=3,
        pool_timeout=5,
        pool_recycle=1800,
        hide_parameters=True,
        connect_args={"allow_public_key_retrieval": True, "connect_timeout": 2},
    )


class MySQL:
    def __init__(self, url: str) -> None:
        self._reads = _engine(url, "AUTOCOMMIT")
        self._writes = _engine(url, "READ COMMITTED")

    async def read(self, statement: Executable) -> Sequence[Row]:
        async def fetch(connection: AsyncConnection) -> Sequence[Row]:
            return (await connection.execute(statement)).all()

        return await self.reading(fetch)

    async def reading(self, work: Callable[[AsyncConnection], Awaitable[T]]) -> T:
        """Run several reads on one connection."""
        return await self._run(self._reads, work)

    async def write(self, statement: Executable) -> int:
        """Run one statement, and give the number of rows that it matched."""
        result = await self.transaction(lambda connection: connection.execute(statement))
        return result.rowcount

    async def transaction(self, work: Callable[[AsyncConnection], Awaitable[T]]) -> T:
        """Run `work` all or nothing. After a deadlock the whole of it runs again."""
        return await self._run(self._writes, work)

    async def _run(self, engine: AsyncEngine, work: Callable[[AsyncConnection], Awaitable[T]]) -> T:
        for _ in range(3):
            async with _own_errors(), asyncio.timeout(TIMEOUT_SECONDS), engine.connect() as db:
                try:
                    result = await work(db)
                except DBAPIError as error:
                    # A pooled connection may date from before a restart. Nothing was committed.
                    if error.connection_invalidated or error_code(error) in COLLISIONS:
                        continue
                    raise
                if engine is self._writes:
                    await db.commit()
                return result
        raise OutageError("MySQL is too busy")

    @asynccontextmanager
    async def exclusively(self) -> AsyncIterator[AsyncConnection]:
        """A connection that holds this database's lock for migrations and first starts."""
        take = text("SELECT GET_LOCK(MD5(CONCAT('serpherd/', DATABASE())), 10)")
        async with _own_errors(), self._writes.connect() as connection:
            try:
                while not await connection.scalar(take):
                    pass
                await connection.commit()
                yield connection
                await connection.commit()
            finally:
                await connection.invalidate()  # closing frees the lock, which a commit does not

    async def ping(self) -> None:
        await self.read(text("SELECT 1"))

    async def close(self) -> None:
        await self._reads.dispose()
        await self._writes.dispose()


@asynccontextmanager
async def _own_errors() -> AsyncIterator[None]:
    try:
        yield
    except IntegrityError as error:
        raise DuplicateError from error
    except DBAPIError as error:
        if error.connection_invalidated or error_code(error) in UNAVAILABLE:
            raise OutageError("MySQL is unavailable") from error
        raise
    except (OSError, PoolTimeoutError, asyncio.IncompleteReadError) as error:
        raise OutageError("MySQL is unavailable") from error
    except RuntimeError as error:
        if "Transport" not in str(error):
            raise
        raise OutageError("MySQL is unavailable") from error  # uvloop, on a socket just closed
