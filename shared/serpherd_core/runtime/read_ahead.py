"""Overlaps a store's work with the caller's."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from typing import Any, TypeVar

P = TypeVar("P")
R = TypeVar("R")


async def read_ahead(
    pages: Sequence[P], read: Callable[[P], Coroutine[Any, Any, R]]
) -> AsyncIterator[tuple[P, R]]:
    """Each page with what `read` gives for it. The store reads the next while the caller works."""
    reading = None
    try:
        for number, page in enumerate(pages, 1):
            found = await (reading or read(page))
            reading = asyncio.create_task(read(pages[number])) if number < len(pages) else None
            await asyncio.sleep(0)  # lets it send its query
            yield page, found
    finally:
        if reading:
            reading.cancel()
