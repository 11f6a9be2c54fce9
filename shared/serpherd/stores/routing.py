"""Which events go to which service, and how they are packed into messages."""

from collections.abc import Iterator

from faststream.rabbit import ExchangeType, QueueType, RabbitExchange, RabbitQueue
from faststream.rabbit.schemas.queue import QuorumQueueArgs

from serpherd.rules import events as e

EXCHANGE = RabbitExchange("serpherd.events", type=ExchangeType.TOPIC, durable=True)
SUBSCRIPTIONS: dict[str, tuple[type[e.Event], ...]] = {
    "cache_gate": (
        *(e.TaskCreated, e.ScrapeJoined, e.ResultReceived, e.TaskFailed, e.TaskCancelled),
        *(e.LeaseExpired, e.DispatchRefused),
    ),
    "dispatcher": (e.CacheMissed, e.RetryScheduled, e.ResultReceived),
    "callbacks": (e.CacheHit, e.TaskFailed, e.RedeliveryRequested),
}
ROUTED = {event.__name__ for events in SUBSCRIPTIONS.values() for event in events}

MESSAGE_EVENTS = 250
MESSAGE_BYTES = 1 << 20


def queue_of(service: str) -> RabbitQueue:
    # No delivery limit: restarts during an outage must not use a message up.
    arguments: QuorumQueueArgs = {"x-delivery-limit": -1}
    first = SUBSCRIPTIONS[service][0].__name__
    name = f"serpherd.{service}"
    return RabbitQueue(name, QueueType.QUORUM, True, arguments=arguments, routing_key=first)


def messages(announcements: list[bytes]) -> Iterator[bytes]:
    """A message is a JSON list of announcements that share an event name."""
    start = size = 0
    for end, announcement in enumerate(announcements, 1):
        size += len(announcement)
        if end - start == MESSAGE_EVENTS or size >= MESSAGE_BYTES or end == len(announcements):
            yield b"[" + b",".join(announcements[start:end]) + b"]"
            start, size = end, 0
