"""A time-out for code that also runs as a cancelled task cleans up."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


@asynccontextmanager
async def cleanup_timeout(seconds: float) -> AsyncIterator[None]:
    """Like `asyncio.timeout`, which in such a task raises CancelledError on Debian 12's Python."""
    task, limit = asyncio.current_task(), asyncio.timeout(seconds)
    assert task
    earlier = task.cancelling()
    try:
        async with limit:
            yield
    except asyncio.CancelledError:
        if limit.expired() and task.cancelling() <= earlier:
            raise TimeoutError from None
        raise
