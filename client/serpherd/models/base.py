"""Shapes that every part of the API uses."""

from datetime import datetime
from typing import Generic, TypeVar

from pydantic import BaseModel, ConfigDict

T = TypeVar("T")


class Model(BaseModel):
    # A later release may add fields, and a client should keep them.
    model_config = ConfigDict(extra="allow")


class FieldError(Model):
    field: str
    message: str


class Problem(Model):
    """An error, by RFC 9457."""

    type: str
    title: str
    status: int
    detail: str
    errors: list[FieldError] = []


class Page(Model, Generic[T]):
    items: list[T]
    next_cursor: str | None = None


class Record(Model):
    id: int
    created_at: datetime | None
    updated_at: datetime | None
