"""Arithmetic on times, in whole milliseconds, which every store keeps."""

from datetime import datetime, timedelta


def after(moment: datetime, seconds: float) -> datetime:
    return moment + timedelta(milliseconds=round(seconds * 1000))
