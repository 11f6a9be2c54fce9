"""Other sites in a project's result pages: its named competitors, and those it meets most."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from serpherd.models.projects import MetSite, SiteFigures
from serpherd_core.domain.tracking.checks import Result, ResultPage
from serpherd_core.domain.tracking.ranks import Site, has_hidden_place, own_site
from serpherd_core.domain.tracking.rollups import share_of_voice, spread_of, totals_of
from serpherd_core.domain.tracking.trackers import Keyword

FIRST_PAGE = 10
UNKNOWN = -1


class Rivals:
    def __init__(self, competitors: Sequence[str]) -> None:
        self._names, self._sites = competitors, [Site.of(each) for each in competitors]
        self._own: dict[str, Site | None] = {}
        self._on_host: dict[str, list[int]] = {}
        self._positions: list[list[int]] = []  # of each competitor, on each page
        self._volumes: list[int] = []
        self._met: Counter[tuple[str, int]] = Counter()

    def add(self, keyword: Keyword, page: ResultPage) -> None:
        if (own := self._own.get(keyword.aim)) is None:
            own = self._own[keyword.aim] = own_site(keyword)
        assert own
        others = [r for r in page.results if not (r.host.endswith(own.host) and own.has(r))]
        best = {r.host: r.position for r in reversed(others) if r.position <= FIRST_PAGE}
        self._met.update(best.items())
        if page.snippet and not own.has(page.snippet):
            others.append(page.snippet)
        if self._sites:
            absent = UNKNOWN if has_hidden_place(page.results) else 0
            self._positions.append(self._positions_in(others, absent))
            self._volumes.append(keyword.volume or 0)

    def _positions_in(self, results: Sequence[Result], absent: int) -> list[int]:
        positions = [absent] * len(self._sites)
        for result in results:
            if (found := self._on_host.get(result.host)) is None:
                found = [n for n, site in enumerate(self._sites) if site.has_host(result.host)]
                self._on_host[result.host] = found
            for n in found:
                if positions[n] == absent and self._sites[n].has(result):
                    positions[n] = result.position
        return positions

    def competitors(self) -> list[SiteFigures]:
        """A page that may have hidden a competitor is left out of that one's figures."""
        shape, figures = (len(self._volumes), len(self._sites)), []
        table, volumes = np.array(self._positions, int).reshape(shape), np.array(self._volumes)
        for name, column in zip(self._names, table.T, strict=True):
            positions, weights = column[column != UNKNOWN], volumes[column != UNKNOWN]
            totals, share = totals_of(spread_of(positions)), share_of_voice(positions, weights)
            figures.append(SiteFigures(domain=name, share_of_voice=share, **dict(totals)))
        return figures

    def most_met(self, limit: int) -> list[MetSite]:
        counts, places = Counter[str](), Counter[str]()
        for (host, position), count in self._met.items():
            counts[host] += count
            places[host] += count * position
        hosts = sorted(filter(None, counts), key=lambda host: (-counts[host], places[host], host))
        return [
            MetSite(domain=h, count=counts[h], average_position=round(places[h] / counts[h], 2))
            for h in hosts[:limit]
        ]
