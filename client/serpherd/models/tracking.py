"""Tracked keywords and anchor checks, their history and their alerts."""

from datetime import datetime
from typing import Literal

from serpherd.models.base import Model
from serpherd.models.search_options import SearchOptions

RankStatus = Literal["ranked", "unranked", "failed"]
AnchorStatus = Literal["found", "missing", "failed"]


class RankCheck(Model):
    """A row of a keyword's history."""

    task_id: str
    checked_at: datetime
    engine: str
    device: str
    status: RankStatus
    position: int | None
    link: str | None
    depth: int


class Rank(RankCheck):
    """The latest check for one engine and device, and how it compares with earlier ones."""

    best: int | None
    change: int | None
    recent: list[int | None]


class Competitor(Model):
    domain: str
    engine: str
    device: str
    position: int
    link: str
    checked_at: datetime
    is_target: bool


class AnchorLink(Model):
    key: str
    link: str
    page: str | None
    text: str | None
    rel: str | None
    element: str | None


class AnchorCheck(Model):
    """A row of a tracked anchor check's history."""

    task_id: str
    checked_at: datetime
    status: AnchorStatus
    truncated: bool
    matches: list[AnchorLink]


class Tracked(Model):
    id: str
    status: Literal[0, 1]
    schedule: str
    timezone: str
    tags: list[str]
    priority: Literal["low", "normal", "high"]
    webhook_url: str | None
    next_run_at: datetime | None
    last_run_at: datetime | None
    created_at: datetime
    updated_at: datetime


class TrackedKeyword(Tracked, SearchOptions):
    keyword: str
    engines: list[str]
    devices: list[str]
    geo_location: dict[str, float] | None
    domain: str | None
    subdomains: bool
    alert_places: int
    ranks: list[Rank]


class TrackedAnchor(Tracked):
    domain: str
    anchor_key: list[str]
    url: str | None
    target: str | None
    check_status: AnchorStatus | None
    checked_at: datetime | None
    truncated: bool
    link_count: int


class TrackerImport(Model):
    """What an import did, or with `dry_run` would do."""

    dry_run: bool
    rows: int
    created: int
    existing: int
    header_row: int | None
    ignored_columns: list[str]
    encoding: str | None = None  # None for a workbook


class KeywordImport(TrackerImport):
    items: list[TrackedKeyword]


class AnchorImport(TrackerImport):
    items: list[TrackedAnchor]
