"""A keyword's search options, in the three forms that clients and workers meet them in."""

from typing import TypedDict

from pydantic import BaseModel


class SearchArguments(TypedDict, total=False):
    """As keyword arguments of a request."""

    device_os: int
    result_num: int
    search_youtube: bool
    search_image: bool
    geo_location: dict[str, float] | None
    language: str | None
    country: str | None


class SearchOptions(BaseModel):
    """As a tracked keyword and a worker's task have them. Each adds its own `geo_location`."""

    device_os: int = 0
    result_num: int = 10
    search_youtube: bool = False
    search_image: bool = False
    language: str | None = None
    country: str | None = None


class TaskSearchOptions(BaseModel):
    """As a task has them. For an anchor check they are all None."""

    device_os: int | None = None
    result_num: int | None = None
    search_youtube: bool | None = None
    search_image: bool | None = None
    geo_location: dict[str, float] | None = None
    language: str | None = None
    country: str | None = None
