"""What a receiver's answer means for a webhook."""

from collections.abc import Sequence
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from serpherd.clock import after
from serpherd.outbound import Reply
from serpherd.rules.events import WebhookDelivered, WebhookFailed

GONE = 410
LONGEST_RETRY_AFTER = 3600


def judge(
    reply: Reply | str, earlier_tries: int, delays: Sequence[float], now: datetime
) -> WebhookDelivered | WebhookFailed:
    """`reply` is the receiver's, or why there was none. `delays` lie between the tries."""
    if isinstance(reply, str):
        status, reason, asked = None, reply, 0.0
    elif 200 <= reply.status < 300:
        return WebhookDelivered(reply.status)
    else:
        status, reason = reply.status, f"the receiver answered {reply.status}"
        asked = retry_after(reply.retry_after, now)
    if status == GONE or earlier_tries >= len(delays):
        return WebhookFailed(status, reason, None)
    return WebhookFailed(status, reason, after(now, max(delays[earlier_tries], asked)))


def retry_after(header: str | None, now: datetime) -> float:
    """The seconds that a `Retry-After` asks for, as a number or a date, within the bound."""
    text = (header or "").strip()
    try:
        if text.isdecimal():
            return min(int(text), LONGEST_RETRY_AFTER)
        moment = parsedate_to_datetime(text)
        moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        return min((moment - now).total_seconds(), LONGEST_RETRY_AFTER)
    except (ValueError, OverflowError):
        return 0
