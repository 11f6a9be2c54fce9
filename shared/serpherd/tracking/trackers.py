"""What is tracked, and the tasks that one run of it stands for."""

from datetime import datetime
from hashlib import blake2b
from itertools import product
from typing import Final, Literal

import msgspec
from msgspec import Struct

from serpherd.rules.events import Options, Priority
from serpherd.rules.queries import AnchorQuery, GeoLocation, KeywordQuery, identity

ACTIVE: Final = 1


# Defaults are left out of the store, so they are part of its format: never change one.
class Scheduled(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="kind"):
    id: str
    owner: int
    status: Literal[0, 1]
    created_at: datetime
    updated_at: datetime
    schedule: str = "@daily"
    timezone: str = "UTC"
    tags: tuple[str, ...] = ()
    priority: Priority = "normal"
    webhook_url: str | None = None
    next_run_at: datetime | None = None
    last_run_at: datetime | None = None
    last_run: tuple[str, ...] = ()  # its tasks

    def options(self) -> Options:
        """No `webhook_url`: the tracker's is for alerts alone."""
        return Options(priority=self.priority, max_age=0, tags=self.tags, tracker=self.id)


class Keyword(Scheduled, frozen=True, kw_only=True, tag="keyword"):
    keyword: str
    engines: tuple[str, ...] = ("google",)
    devices: tuple[str, ...] = ("desktop",)
    device_os: int = 0
    result_num: int = 10
    search_youtube: bool = False
    search_image: bool = False
    geo_location: GeoLocation | None = None
    language: str | None = None
    country: str | None = None
    domain: str | None = None
    subdomains: bool = True
    alert_places: int = 1

    def queries(self) -> list[KeywordQuery]:
        more = self.device_os, self.result_num, self.search_youtube, self.search_image
        where = self.geo_location, self.language, self.country
        return [
            KeywordQuery(self.keyword, engine, device, *more, *where)
            for engine, device in product(self.engines, self.devices)
        ]

    @property
    def subject(self) -> str:
        """What its standing is about. When this changes, the standing is worked out again."""
        return f"{self.domain} {self.subdomains}"

    @property
    def words(self) -> tuple[str, ...]:
        return self.keyword, self.domain or ""


class Anchor(Scheduled, frozen=True, kw_only=True, tag="anchor_text"):
    domain: str
    anchor_key: tuple[str, ...]
    url: str | None = None
    target: str | None = None

    def queries(self) -> list[AnchorQuery]:
        return [AnchorQuery(self.domain, self.anchor_key, self.url, self.target)]

    @property
    def subject(self) -> str:
        return identity(self.queries()[0])

    @property
    def words(self) -> tuple[str, ...]:
        return *self.anchor_key, self.domain, self.target or ""


Tracker = Keyword | Anchor


def identity_of(tracker: Tracker) -> str:
    """The same for trackers that make the same searches about the same site."""
    searches = sorted(identity(query) for query in tracker.queries())
    return blake2b(msgspec.json.encode((searches, tracker.subject)), digest_size=12).hexdigest()
