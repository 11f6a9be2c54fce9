"""What every keyword back end provides."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass
from typing import Literal, Protocol

from serpherd_worker.egress import Egress
from serpherd_worker.protocol import KeywordTask

Section = Literal["organic", "images", "videos"]
# The fields of a task that not every back end can honour.
Feature = Literal[
    "device", "geo_location", "search_image", "search_youtube", "device_os", "language", "country"
]


@dataclass(frozen=True)
class Hit:
    title: str
    link: str
    snippet: str = ""
    image: str | None = None


Pages = AsyncGenerator[list[Hit], None]


class Backend(Protocol):
    name: str

    async def features(self, task: KeywordTask) -> set[Feature] | None:
        """What it can honour for this task, or None if it does not serve the engine."""

    def pages(self, task: KeywordTask, section: Section, egress: Egress) -> Pages:
        """Page after page, in the engine's order. Raises TaskError or CaptchaError."""
