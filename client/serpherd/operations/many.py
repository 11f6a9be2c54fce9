"""Changes to all the trackers that a filter or a list of ids names."""

from typing import Any, Unpack

from serpherd.fields import AnchorTracking, BacklinkTracking, KeywordTracking, Names, Where
from serpherd.models import TrackersChanged
from serpherd.plans import Plan, Send, fetch


def _send(method: str, route: str, where: Where, **fields: Any) -> Plan[TrackersChanged]:
    given = {name: value for name, value in where.items() if value is not None}
    return fetch(TrackersChanged, Send(method, route, json={"where": given, **fields}))


def change_keywords(
    where: Where,
    *,
    add_tags: Names = (),
    remove_tags: Names = (),
    **fields: Unpack[KeywordTracking],
) -> Plan[TrackersChanged]:
    """Tag, pause, resume, reschedule or move keywords."""
    return _send("PATCH", "/keywords", where, add_tags=add_tags, remove_tags=remove_tags, **fields)


def run_keywords(where: Where) -> Plan[TrackersChanged]:
    """Check them now, besides their schedule."""
    return _send("POST", "/keywords/run", where)


def delete_keywords(where: Where) -> Plan[TrackersChanged]:
    """Their history goes with them."""
    return _send("POST", "/keywords/delete", where)


def change_anchors(
    where: Where, *, add_tags: Names = (), remove_tags: Names = (), **fields: Unpack[AnchorTracking]
) -> Plan[TrackersChanged]:
    return _send("PATCH", "/anchors", where, add_tags=add_tags, remove_tags=remove_tags, **fields)


def run_anchors(where: Where) -> Plan[TrackersChanged]:
    return _send("POST", "/anchors/run", where)


def delete_anchors(where: Where) -> Plan[TrackersChanged]:
    return _send("POST", "/anchors/delete", where)


def change_backlinks(
    where: Where,
    *,
    add_tags: Names = (),
    remove_tags: Names = (),
    **fields: Unpack[BacklinkTracking],
) -> Plan[TrackersChanged]:
    return _send("PATCH", "/backlinks", where, add_tags=add_tags, remove_tags=remove_tags, **fields)


def run_backlinks(where: Where) -> Plan[TrackersChanged]:
    return _send("POST", "/backlinks/run", where)


def delete_backlinks(where: Where) -> Plan[TrackersChanged]:
    return _send("POST", "/backlinks/delete", where)
