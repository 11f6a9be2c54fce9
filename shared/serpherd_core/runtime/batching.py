"""Groups concurrent calls into batches, without waiting for a batch to fill."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar, cast

from serpherd_core.runtime.outages import is_outage

Item = TypeVar("Item")
Result = TypeVar("Result")
Waiting = tuple[Item, asyncio.Future[Result]]


class Batcher(Generic[Item, Result]):
    """Runs `handle` on whatever gathered while its last run was in flight.

    A lone item goes at once. If a batch fails for any reason but an outage, its items run one by
    one, so a bad item fails alone. `rest_seconds` is a pause after each batch that was not full.
    With `skips_cancelled`, an item is dropped if its caller has stopped waiting before its turn.
    """

    def __init__(
        self,
        handle: Callable[[list[Item]], Awaitable[Sequence[Result] | None]],
        limit: int = 250,
        rest_seconds: float = 0,
        skips_cancelled: bool = False,
    ) -> None:
        self._rest_seconds, self._skips_cancelled = rest_seconds, skips_cancelled
        self._handle = handle
        self._limit = limit
        self._waiting: list[Waiting[Item, Result]] = []
        self._runner: asyncio.Task[None] | None = None

    def submit(self, item: Item) -> asyncio.Future[Result]:
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, future))
        if self._runner is None or self._runner.done():
            self._runner = asyncio.create_task(self._drain())
        return future

    async def _drain(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting[: self._limit], self._waiting[self._limit :]
            if batch := [e for e in batch if not (self._skips_cancelled and e[1].cancelled())]:
                await self._run(batch)
            if self._rest_seconds and len(batch) < self._limit:
                await asyncio.sleep(self._rest_seconds)

    async def _run(self, batch: list[Waiting[Item, Result]]) -> None:
        try:
            results = await self._handle([item for item, _ in batch])
        except Exception as error:
            for waiting in batch:
                if len(batch) > 1 and not is_outage(error):
                    await self._run([waiting])
                elif not waiting[1].done():
                    waiting[1].set_exception(error)
        else:
            given: Sequence[Result | None] = results or [None] * len(batch)
            for (_, future), result in zip(batch, given, strict=True):
                if not future.done():
                    future.set_result(cast(Result, result))
