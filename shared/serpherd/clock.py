"""The time, at the precision that every store keeps."""

from datetime import UTC, datetime, timedelta


def now() -> datetime:
    moment = datetime.now(UTC)
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000)


def after(moment: datetime, seconds: float) -> datetime:
    return moment + timedelta(milliseconds=round(seconds * 1000))
