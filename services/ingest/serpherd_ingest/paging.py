"""Lists, a page at a time."""

from collections.abc import Callable, Sequence
from typing import Annotated, TypeVar

from fastapi import Path, Query
from pydantic import Field

from serpherd_core.stores.records import RecordStore, Row
from serpherd_ingest.fields import Form, Id

T = TypeVar("T")


class Paging(Form):
    limit: int = Field(100, ge=1, le=1000)
    cursor: Id | None = None


class RowPaging(Form):
    limit: int = Field(100, ge=1, le=1000)
    cursor: int = Field(0, ge=0, lt=2**63)


Rows = Annotated[RowPaging, Query()]
RowId = Annotated[int, Path(ge=0, lt=2**63)]


def page_of(
    found: Sequence[T], limit: int, cursor_of: Callable[[T], object]
) -> tuple[Sequence[T], str | None]:
    """The items and the next cursor. `found` holds more than the limit if there is a next page."""
    return found[:limit], str(cursor_of(found[limit - 1])) if len(found) > limit else None


async def page_of_rows(
    store: RecordStore, paging: RowPaging, **columns: object
) -> tuple[Sequence[Row], str | None]:
    rows = await store.page(paging.cursor, paging.limit + 1, **columns)
    return page_of(rows, paging.limit, lambda row: row.id)
