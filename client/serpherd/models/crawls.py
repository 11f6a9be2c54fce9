"""Says in words what a crawl did not see. Internal."""

from collections.abc import Mapping
from typing import Any

GAPS = {
    "pages_failed": "could not be read",
    "pages_forbidden": "forbidden by robots.txt",
    "pages_left": "left when the budget ran out",
}


def crawl_gaps(data: Mapping[str, Any]) -> str | None:
    """None for a whole crawl. Any worker may have written the data."""
    if not data.get("truncated"):
        return None
    counts = {name: n for name in ("pages_read", *GAPS) if type(n := data.get(name)) is int}
    causes = [f"{counts[name]:,} {words}" for name, words in GAPS.items() if counts.get(name)]
    if isinstance(cause := data.get("cut_short_by"), str):
        causes.append(cause[:200])
    read = f"Pages read: {counts['pages_read']:,}" if "pages_read" in counts else "Not all was read"
    return f"{'; '.join([read, *causes])}. The site may hold more links."
