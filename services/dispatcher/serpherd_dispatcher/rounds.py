"""The dispatcher's main loop. Each round frees what has ended, and fills the free slots.

A task is leased a slot, then `TaskDispatched` is appended, and only then is the worker called.
"""

import secrets
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain

from serpherd_core.domain.fleet import Fleet
from serpherd_core.domain.tasks import lifecycle
from serpherd_core.domain.tasks.events import TaskDispatched
from serpherd_core.domain.tasks.lanes import Lane
from serpherd_core.runtime import clock
from serpherd_core.runtime.loops import Loop
from serpherd_core.runtime.outages import OutageError, retry_during_outage
from serpherd_core.runtime.settings import Settings
from serpherd_core.stores.event_log import Change, EventLog
from serpherd_core.stores.servers import ServerStore
from serpherd_dispatcher.backlog import Backlog
from serpherd_dispatcher.fair_queueing import FairQueue
from serpherd_dispatcher.ledger import Ledger
from serpherd_dispatcher.reuse_check import ReuseCheck
from serpherd_dispatcher.server_choice import Grant, LeaseRequest, ServerChoice, with_slots_freed
from serpherd_dispatcher.task_sender import TaskSender

SMALLEST_ROUND, LARGEST_ROUND = 25, 250
REFRESH_SECONDS = 1
RESTART_SECONDS = 60  # a refused task waits at least this long for a server that is down
BLOCKED_SECONDS = 0.1  # how soon to look again while an engine's limit or a server's rest applies


@dataclass
class Rounds:
    _settings: Settings
    _events: EventLog
    _servers: ServerStore
    _backlog: Backlog
    _reuse_check: ReuseCheck
    _ledger: Ledger
    _sender: TaskSender

    def __post_init__(self) -> None:
        self.fleet = Fleet()
        self.loop = Loop(self.step, REFRESH_SECONDS)
        self._queue = FairQueue()
        self._ended: dict[str, int | None] = {}  # each lease's server, if that is known
        self._refresh_at = 0.0
        self._round_size, self._granted = SMALLEST_ROUND, 0

    def add_lanes(self, lanes: Iterable[Lane]) -> None:
        """Note that these lanes have work."""
        self._backlog.add(lanes)
        self.loop.wake()

    def end_lease(self, lease_id: str, server_id: int | None) -> None:
        """Free this lease's slot in the next round. The log must say that it is over."""
        self._ended[lease_id] = server_id
        self.loop.wake()

    def refresh_soon(self) -> None:
        self._refresh_at = 0
        self.loop.wake()

    async def step(self) -> bool:
        """One round. True if another may get more done."""
        if clock.monotonic() >= self._refresh_at:
            await self._refresh()
        ended, resting = dict(self._ended), self._sender.resting()
        estimate = with_slots_freed(self.fleet, ended.values())  # the ledger checks it
        picks = await self._pick_lanes(ServerChoice(estimate, resting, clock.now()))
        tasks = await self._reuse_check.still_needed(await self._backlog.heads(picks))
        is_stuck = False
        if tasks or ended:
            lease_ids = [secrets.token_hex(12) for _ in tasks]
            wanted = LeaseRequest(tasks, lease_ids, resting, self.fleet.without_proxy)
            self.fleet, grants, already_leased = await self._ledger.exchange(ended, wanted)
            for lease_id in ended:
                del self._ended[lease_id]
            self._backlog.skip(already_leased)
            if len(grants) < len(tasks):
                self._backlog.add(task.lane for task in tasks)
            is_stuck = not (grants or already_leased or ended)
            await self._dispatch(grants)
        if self._backlog.routes and (resting or self.fleet.per_minute):
            self.loop.wake_in(BLOCKED_SECONDS)
        return bool(picks or ended) and not is_stuck

    @asynccontextmanager
    async def freeing_slots(self) -> AsyncIterator[None]:
        """At shutdown, frees the slots of the leases that this process knows to be over."""
        yield
        with suppress(OutageError):
            if self._ended:
                await self._ledger.exchange(self._ended, LeaseRequest())

    async def _refresh(self) -> None:
        self.fleet = await self._servers.fleet(clock.now())
        await self._backlog.refresh()
        self._queue.keep_only(chain(*map(self._backlog.lanes, self._backlog.routes)))
        self._refresh_at = clock.monotonic() + REFRESH_SECONDS * 0.9
        # Tasks that start together end together, and their slots then wait on each other. So a
        # round is only as large as the pace needs: a sixth of the last second's work.
        self._round_size = min(max(self._granted // 6, SMALLEST_ROUND), LARGEST_ROUND)
        self._granted = 0

    async def _pick_lanes(self, estimate: ServerChoice) -> list[Lane]:
        """The lane that each free slot goes to. Tasks that no server will take are failed first."""
        backlog, patience = self._backlog, max(RESTART_SECONDS, self._settings.lease_seconds)
        for route in [
            each for each in backlog.routes if estimate.is_refused_by_all(each, patience)
        ]:
            heads = await backlog.heads(backlog.lanes(route)[:1] * LARGEST_ROUND)
            await self._events.apply(lifecycle.give_up_unsupported, (h.task_id for h in heads))
            self.loop.wake()
        if not (slots := min(estimate.slots, self._round_size)):
            return []
        room = {route: n for route in backlog.routes if (n := estimate.room(route))}
        scarce = sorted(filter(estimate.is_scarce, {route.engine for route in room}))
        lanes = self._queue.next_in_line({r: backlog.routes[r] for r in room}, slots, scarce)
        return self._queue.pick({lane: room[lane.route] for lane in lanes}, slots, scarce)

    async def _dispatch(self, grants: Sequence[Grant]) -> None:
        deadline = clock.from_now(self._settings.lease_seconds)
        self._granted += len(grants)
        commands = []
        for lease_id, task, server in grants:
            self._queue.note_served(task.lane)
            lease = TaskDispatched(lease_id, server.id, deadline)
            commands.append((task.id, partial(lifecycle.dispatch, lease=lease, seq=task.seq)))
        unsent = {grant.task.id: grant for grant in grants}

        def send(changes: Iterable[Change]) -> None:
            for task, _ in changes:
                if task.id in unsent and task.holds(unsent[task.id].lease_id):
                    self._sender.send(task, unsent.pop(task.id).server)

        known = {grant.task.id: grant.task for grant in grants}
        await retry_during_outage(partial(self._events.commit, commands, known, send))
        for lease_id, _, server in unsent.values():  # a cancellation, say, got in first
            self.end_lease(lease_id, server.id)
