"""The queries of trackers that run together."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from serpherd_core.domain.tasks.queries import Query
from serpherd_core.domain.tracking.trackers import Anchor, Backlink, Tracker, shared_query

LINKS_A_FETCH = 25


def queries_of(
    trackers: Iterable[Tracker], known_pages: Mapping[str, tuple[str, ...]]
) -> dict[str, Sequence[Query]]:
    """A crawl reads the pages that held its links first. An owner's backlinks share a page."""
    queries: dict[str, Sequence[Query]] = {}
    by_page: dict[tuple[int, str], list[Backlink]] = defaultdict(list)
    for each in trackers:
        if isinstance(each, Backlink):
            by_page[each.owner, each.page].append(each)
        elif isinstance(each, Anchor):
            pages = known_pages.get(each.id, ())
            queries[each.id] = [replace(query, known_pages=pages) for query in each.queries()]
        else:
            queries[each.id] = each.queries()
    for backlinks in by_page.values():
        for start in range(0, len(backlinks), LINKS_A_FETCH):
            some = backlinks[start : start + LINKS_A_FETCH]
            queries |= dict.fromkeys((each.id for each in some), (shared_query(some),))
    return queries
