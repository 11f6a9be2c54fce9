"""How a proxy's record on one site changes with each result."""

from datetime import datetime
from typing import NamedTuple

from serpherd_core.domain.tasks.answers import ANSWERS, Status
from serpherd_core.domain.times import after

LONGEST_REST = 60  # times the first


class ProxyRecord(NamedTuple):
    successes: int = 0
    captchas: int = 0
    errors: int = 0
    streak: int = 0  # captchas since the last success
    rest_until: datetime | None = None


def after_result(record: ProxyRecord, status: int, now: datetime, first_rest: float) -> ProxyRecord:
    """Each captcha in a row doubles the rest: 60, 120, 240 ... 3,600 s by default.

    Results of requests that were under way when the rest began are only counted.
    """
    resting = record.rest_until is not None and record.rest_until > now
    if status in ANSWERS:
        streak = record.streak if resting else 0
        return record._replace(successes=record.successes + 1, streak=streak)
    if status != Status.CAPTCHA:
        return record._replace(errors=record.errors + 1)
    record = record._replace(captchas=record.captchas + 1)
    if resting:
        return record
    rest = first_rest * min(2 ** min(record.streak, 6), LONGEST_REST)
    return record._replace(streak=record.streak + 1, rest_until=after(now, rest))
