"""A week's reports, as a message."""

from collections.abc import Mapping

from serpherd.models import Report
from serpherd_core.domain.text import printable
from serpherd_core.net.channels.messages import Line, Message

MOVERS = 3


def _figure(name: str, now: float | None, before: float | None, unit: str = "") -> str:
    if now is None:
        return ""
    return f"{name} {now:.1f}{unit}" + ("" if before is None else f" (was {before:.1f}{unit})")


def _totals(report: Report) -> str:
    before, links = report.previous, report.backlinks
    parts = [
        _figure("visibility", report.visibility, before.visibility, "%"),
        _figure("average position", report.average_position, before.average_position),
        f"{report.top10:,} of {report.counted:,} in the top 10" if report.counted else "no ranks",
        f"{links.counts.get('live', 0):,} of {links.total:,} backlinks live" if links.total else "",
    ]
    return " · ".join(filter(None, parts))


def message_of(reports: Mapping[str, Report], more: int = 0) -> Message:
    """A line for each project, by its id. A single project also gets its largest moves."""
    lines = [
        Line(printable(report.name, 120), _totals(report), f"projects/{project_id}")
        for project_id, report in reports.items()
    ]
    if len(reports) != 1:
        summary = "The last seven days." if reports else "You have no projects to report on."
        return Message("Weekly report", summary, tuple(lines), "projects", more)
    (report,) = reports.values()
    for row in (
        r for name in ("losers", "left", "winners", "entered") for r in getattr(report, name)
    ):
        step = f"{row.previous or 'unranked'} → {row.position or 'unranked'}"
        where = ", ".join(filter(None, (row.engine, row.device, row.location or row.country)))
        path = f"keywords/{row.keyword_id}"
        lines.append(Line(printable(row.keyword, 120), printable(f"{step} · {where}"), path))
    title = f"{lines[0].subject}: weekly report"
    return Message(title, "The last seven days.", tuple(lines), lines[0].path)
