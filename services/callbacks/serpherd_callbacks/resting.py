"""How a proxy's record on one site changes with each result."""

from datetime import datetime
from typing import NamedTuple

from serpherd.clock import after
from serpherd.rules.answers import ANSWERS, Status

LONGEST = 60  # times the first rest


class Standing(NamedTuple):
    successes: int = 0
    captchas: int = 0
    errors: int = 0
    streak: int = 0
    rest_until: datetime | None = None


def after_result(standing: Standing, status: int, now: datetime, first_rest: float) -> Standing:
    """A captcha rests it: 60, 120, 240 ... 3,600 s by default, until a success starts it afresh.

    Results of requests that were under way when the rest began are only counted.
    """
    resting = standing.rest_until is not None and standing.rest_until > now
    if status in ANSWERS:
        streak = standing.streak if resting else 0
        return standing._replace(successes=standing.successes + 1, streak=streak)
    if status != Status.CAPTCHA:
        return standing._replace(errors=standing.errors + 1)
    standing = standing._replace(captchas=standing.captchas + 1)
    if resting:
        return standing
    rest = first_rest * min(2 ** min(standing.streak, 6), LONGEST)
    return standing._replace(streak=standing.streak + 1, rest_until=after(now, rest))
