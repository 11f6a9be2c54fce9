"""Which engines this worker may scrape itself, and where they are."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class EngineSites:
    urls: Mapping[str, str] = field(default_factory=dict)  # from --engine-url
    direct: bool = True  # whether the other engines are scraped at their real addresses

    def allows(self, engine: str) -> bool:
        return self.direct or engine in self.urls
