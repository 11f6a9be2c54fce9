"""Tasks in a given state, made the way real ones are: from events."""

from datetime import UTC, datetime, timedelta

from serpherd_core.domain.tasks import events as e
from serpherd_core.domain.tasks.answers import Answer
from serpherd_core.domain.tasks.kinds import identity
from serpherd_core.domain.tasks.queries import KeywordQuery
from serpherd_core.domain.tasks.task import fold

T0 = datetime(2027, 1, 1, tzinfo=UTC)
QUERY = KeywordQuery("shoes", "google", "desktop")


def at(seconds):
    return T0 + timedelta(seconds=seconds)


def given(*events, task_id="a" * 24, query=QUERY, owner=1, **options):
    """The task is created at 0 s, and its events follow a second apart."""
    created = e.TaskCreated(owner, query, identity(query), e.Options(**options), 1, at(10_000))
    entries = [e.Entry(task_id, n + 1, at(n), (x,)) for n, x in enumerate((created, *events))]
    return fold(entries)[task_id]


def dispatched(lease="L1", server=1):
    return e.TaskDispatched(lease, server, at(300))


def answer(began=2, scraped=3, data="{}", status=1):
    return Answer(status, data, at(began), at(scraped))


def success(lease="L1"):
    return e.ResultReceived(lease, 1, 1, answer())


def failure(lease="L1", status=-1):
    return e.ResultReceived(lease, 1, status)


def attempts(count):
    """That many failed attempts."""
    again = e.RetryScheduled(at(0), 1)
    return [x for n in range(count) for x in (dispatched(f"old{n}"), failure(f"old{n}"), again)]


MISSED = e.CacheMissed()
