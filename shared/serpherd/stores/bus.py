"""Events on RabbitMQ. A message is a JSON list of announcements that share an event name.

The bus only makes things prompt. Whatever it loses, the sweep and the reaper find in the stores.
"""

import asyncio
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any, Self, cast

import msgspec
import structlog
from faststream import AckPolicy
from faststream.rabbit import (
    Channel,
    ExchangeType,
    QueueType,
    RabbitBroker,
    RabbitExchange,
    RabbitQueue,
)
from faststream.rabbit.schemas.queue import QuorumQueueArgs
from msgspec.structs import replace

from serpherd.outages import OutageError
from serpherd.rules import events as e
from serpherd.rules.task import Task

log = structlog.get_logger()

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
OUTBOX_BYTES = 32 << 20  # what waits in memory while the broker is down; the oldest goes first
DUDS = 3  # connections in a row on which the queues timed out, before they are made anew
PREFETCH = 16
TIMEOUT_SECONDS = 5


def queue_of(service: str) -> RabbitQueue:
    # No delivery limit: restarts during an outage must not use a message up.
    arguments: QuorumQueueArgs = {"x-delivery-limit": -1}
    first = SUBSCRIPTIONS[service][0].__name__
    name = f"serpherd.{service}"
    return RabbitQueue(name, QueueType.QUORUM, True, arguments=arguments, routing_key=first)


def messages(announcements: list[bytes]) -> Iterator[bytes]:
    start = size = 0
    for end, announcement in enumerate(announcements, 1):
        size += len(announcement)
        if end - start == MESSAGE_EVENTS or size >= MESSAGE_BYTES or end == len(announcements):
            yield b"[" + b",".join(announcements[start:end]) + b"]"
            start, size = end, 0


async def _raw(message: Any) -> Any:
    return message.body


class Bus:
    """Publishes in the background, and connects anew whenever anything goes wrong."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._consumer: tuple[str, Callable[[bytes], Awaitable[None]]] | None = None
        self._outbox: deque[tuple[str, bytes]] = deque()
        self._outbox_bytes = 0
        self._broker: RabbitBroker | None = None
        self._duds = 0
        self._stirred = asyncio.Event()
        self._flushed = asyncio.Event()

    @property
    def is_connected(self) -> bool:
        return self._broker is not None

    def subscribe(self, service: str, handle: Callable[[bytes], Awaitable[None]]) -> None:
        """Call before entering the bus. A message is acknowledged once `handle` returns."""
        self._consumer = (service, handle)

    def announce(self, task: Task, event: e.Event, at: datetime) -> None:
        if isinstance(event, e.CacheHit | e.ResultReceived) and event.answer:
            event = replace(event, answer=replace(event.answer, search_data=None))
        ends_scrape, owes_webhook = task.is_finished and bool(task.began_at), bool(task.deliver_at)
        about = task.request.identity, str(task.lane), ends_scrape, owes_webhook
        encoded = msgspec.json.encode(e.Announcement(task.id, task.seq, at, *about, event))
        self._outbox.append((type(event).__name__, encoded))
        self._outbox_bytes += len(encoded)
        while self._outbox_bytes > OUTBOX_BYTES:
            self._outbox_bytes -= len(self._outbox.popleft()[1])
        self._flushed.clear()
        self._stirred.set()

    async def send(self, service: str, body: bytes) -> None:
        """Put one message straight into a service's queue, and wait for the broker to confirm."""
        await self._connected().publish(
            body, queue_of(service).name, persist=True, timeout=TIMEOUT_SECONDS
        )

    async def backlog(self, service: str) -> int:
        """How many messages wait in a service's queue."""
        try:
            queue = await self._connected().declare_queue(queue_of(service))
            return (await queue.declare(timeout=TIMEOUT_SECONDS)).message_count or 0
        except Exception as error:
            raise OutageError("RabbitMQ is unavailable") from error

    def _connected(self) -> RabbitBroker:
        if self._broker is None:
            raise OutageError("RabbitMQ is unavailable")
        return self._broker

    async def __aenter__(self) -> Self:
        self._flushed.set()
        self._runner = asyncio.create_task(self._run())
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._flush()
        self._runner.cancel()
        with suppress(asyncio.CancelledError):
            await self._runner

    async def _flush(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._flushed.wait(), 2 if self.is_connected else 0)

    async def _run(self) -> None:
        was_up = True
        while True:
            try:
                # A task of its own, since the driver reports a lost connection by cancelling.
                (error,) = await asyncio.gather(self._session(), return_exceptions=True)
                if was_up or self.is_connected:
                    log.warning("RabbitMQ is unavailable", reason=type(error).__name__)
                was_up = False
            finally:
                self._broker = None
            await asyncio.sleep(1)

    async def _session(self) -> None:
        lost = asyncio.Event()

        def on_lost(*_: object) -> None:
            lost.set()
            self._stirred.set()

        broker = RabbitBroker(
            self._url,
            default_channel=Channel(prefetch_count=PREFETCH, on_return_raises=True),
            on_close=[on_lost],
            timeout=TIMEOUT_SECONDS,
            graceful_timeout=2,
            apply_types=False,
            logger=None,
        )
        # Cancelled half-way, the driver would go on reconnecting, and keep the process alive.
        connecting = asyncio.create_task(broker.connect())
        connected = False
        try:
            await asyncio.shield(connecting)
            connected = True
            async with asyncio.timeout(2 * TIMEOUT_SECONDS):
                if self._duds >= DUDS:
                    await self._drop_queues(broker)
                await self._open(broker, on_lost)
            self._broker = broker
            while not lost.is_set():
                self._stirred.clear()
                await self._publish(broker)
                if not self._outbox and not lost.is_set():
                    self._flushed.set()
                    await self._stirred.wait()
            raise ConnectionError
        except Exception:
            self._duds = self._duds + 1 if connected and not lost.is_set() else 0
            raise
        finally:
            await asyncio.gather(connecting, return_exceptions=True)
            await asyncio.gather(asyncio.wait_for(broker.stop(), 4), return_exceptions=True)

    async def _drop_queues(self, broker: RabbitBroker) -> None:
        """A quorum queue whose broker died as it was declared is stuck until it is deleted."""
        log.warning("the queues do not answer, and are being made anew")
        self._duds = 0
        async with (await broker.connect()).channel() as channel:
            for service in SUBSCRIPTIONS:
                await channel.queue_delete(queue_of(service).name)

    async def _open(self, broker: RabbitBroker, on_lost: Callable[..., None]) -> None:
        """Declare every service's queue, so that none misses events by starting last."""
        exchange = await broker.declare_exchange(EXCHANGE)
        for service, events in SUBSCRIPTIONS.items():
            queue = await broker.declare_queue(queue_of(service))
            await asyncio.gather(*(queue.bind(exchange, event.__name__) for event in events))
        # Deleting a queue cancels its consumers but leaves their connections open.
        channel = cast(Any, await queue.channel.get_underlay_channel())
        channel.on_consumer_cancel_callbacks.add(on_lost)
        channel.closing.add_done_callback(on_lost)
        if self._consumer:
            service, handle = self._consumer

            @broker.subscriber(
                queue_of(service), EXCHANGE, ack_policy=AckPolicy.NACK_ON_ERROR, decoder=_raw
            )
            async def receive(body: bytes) -> None:
                await handle(body)

        await broker.start()

    async def _publish(self, broker: RabbitBroker) -> None:
        taken = [self._outbox.popleft() for _ in range(min(len(self._outbox), 4 * MESSAGE_EVENTS))]
        by_name = defaultdict(list)
        for name, announcement in taken:
            by_name[name].append(announcement)
        size = sum(len(announcement) for _, announcement in taken)
        self._outbox_bytes -= size
        sends = [
            broker.publish(
                body,
                exchange=EXCHANGE,
                routing_key=name,
                mandatory=name in ROUTED,
                persist=True,
                content_type="application/json",
                timeout=TIMEOUT_SECONDS,
            )
            for name, announcements in by_name.items()
            for body in messages(announcements)
        ]
        try:
            await asyncio.gather(*sends)
            if ROUTED & by_name.keys():
                self._duds = 0
        except BaseException:
            self._outbox.extendleft(reversed(taken))
            self._outbox_bytes += size
            raise
