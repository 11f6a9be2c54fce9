"""Reading, adding and changing rows that have `id`, `updated_at` and `deleted_at`."""

from typing import Any, TypeVar

from pydantic import BaseModel
from sqlalchemy import Table, Update
from sqlalchemy.exc import IntegrityError

from serpherd import clock
from serpherd.stores.mysql import MySQL, Row
from serpherd.web.problems import ProblemError, not_found

M = TypeVar("M", bound=BaseModel)


async def add_row(mysql: MySQL, table: Table, values: dict[str, Any], clash: str = "") -> int:
    """`clash` is the 409's message if a unique index refuses the row."""
    try:
        result = await mysql.transaction(lambda link: link.execute(table.insert().values(values)))
    except IntegrityError:
        raise ProblemError(409, clash) from None
    return result.lastrowid


def change(table: Table, row_id: int, values: dict[str, Any]) -> Update:
    living = table.update().where(table.c.id == row_id, table.c.deleted_at.is_(None))
    return living.values({**values, "updated_at": clock.now()})


async def change_row(mysql: MySQL, statement: Update, what: str, clash: str = "") -> None:
    try:
        if not await mysql.write(statement):
            raise not_found(what)
    except IntegrityError:
        raise ProblemError(409, clash) from None


async def one_row(mysql: MySQL, table: Table, row_id: int, what: str) -> Row:
    living = table.select().where(table.c.deleted_at.is_(None), table.c.id == row_id)
    for row in await mysql.read(living):
        return row
    raise not_found(what)


def shown(model: type[M], row: Row, **more: Any) -> M:
    """The columns that a model names, and no others, so that no secret slips out."""
    columns = {name: value for name, value in row._asdict().items() if name in model.model_fields}
    return model(**columns | more)
