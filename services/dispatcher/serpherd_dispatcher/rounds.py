"""The dispatcher's main loop. Each round frees what has ended, and fills the free slots.

A task is leased a slot, then `TaskDispatched` is appended, and only then is the worker called.
"""

import time
from collections.abc import Iterable, Sequence
from functools import partial

from msgspec.structs import replace

from serpherd import clock
from serpherd.loops import Loop
from serpherd.outages import patiently
from serpherd.rules import lifecycle
from serpherd.rules.events import TaskDispatched
from serpherd.rules.fleet import Fleet
from serpherd.rules.lanes import Lane
from serpherd.stores import fleet as stored_fleet
from serpherd.stores.backbone import Backbone
from serpherd.stores.eventlog import Change
from serpherd_dispatcher.backlog import Backlog
from serpherd_dispatcher.ledger import Ledger
from serpherd_dispatcher.placement import Grant, Placement
from serpherd_dispatcher.screening import screen
from serpherd_dispatcher.sender import Sender
from serpherd_dispatcher.turns import Turns

SMALLEST_ROUND, LARGEST_ROUND = 25, 250
REFRESH_SECONDS = 1
BLOCKED_SECONDS = 0.1  # how soon to look again while an engine's limit or a server's rest applies


class Rounds:
    def __init__(self, stores: Backbone, ledger: Ledger, sender: Sender) -> None:
        self._stores = stores
        self._ledger = ledger
        self._sender = sender
        self._backlog = Backlog(stores.mongo)
        self._turns = Turns()
        self._ended: dict[str, int | None] = {}
        self._refreshed_at = 0.0
        self._round_size, self._granted = SMALLEST_ROUND, 0
        self.fleet = Fleet()
        self.loop = Loop(self.step, REFRESH_SECONDS)

    def open(self, lanes: Iterable[Lane]) -> None:
        """These lanes have work."""
        self._backlog.lanes.update(lanes)
        self.loop.wake()

    def end(self, lease_id: str, server_id: int | None) -> None:
        """The log says that this lease is over."""
        self._ended[lease_id] = server_id
        self.loop.wake()

    def refresh_soon(self) -> None:
        self._refreshed_at = 0
        self.loop.wake()

    async def step(self) -> bool:
        if time.monotonic() - self._refreshed_at >= REFRESH_SECONDS * 0.9:
            await self._refresh()
        ended, resting = dict(self._ended), self._sender.resting()
        guess = Placement(self._freed(ended), resting, clock.now())
        await self._give_up([lane for lane in self._backlog.lanes if guess.is_hopeless(lane)])

        room = {lane: guess.room(lane) for lane in self._backlog.lanes} if guess.slots else {}
        scarce = list(filter(guess.is_scarce, {lane.engine for lane in room}))
        picks = self._turns.plan(room, min(guess.slots, self._round_size), scarce)
        tasks = await screen(self._stores, await self._backlog.heads(picks))
        stuck = False
        if tasks or ended:
            self.fleet, grants, spoken_for = await self._ledger.exchange(
                ended, tasks, self.fleet, resting
            )
            for lease_id in ended:
                del self._ended[lease_id]
            self._backlog.pass_over(spoken_for)
            if len(grants) < len(tasks):
                self._backlog.lanes.update(task.lane for task in tasks)
            stuck = not (grants or spoken_for or ended)
            await self._dispatch(grants)
        if self._backlog.lanes and (resting or self.fleet.per_minute):
            self.loop.wake_in(BLOCKED_SECONDS)
        return bool(picks or ended) and not stuck

    async def hand_back(self) -> None:
        """At shutdown, free the slots that this process has heard about."""
        if self._ended:
            await self._ledger.exchange(self._ended, [], self.fleet, ())

    async def _refresh(self) -> None:
        self.fleet = await stored_fleet.read(self._stores.mysql, clock.now())
        await self._backlog.refresh()
        self._turns.keep_only(self._backlog.lanes)
        self._refreshed_at = time.monotonic()
        # Tasks that start together end together, and their slots then wait on each other. So a
        # round is only as large as the pace needs: a sixth of the last second's work.
        self._round_size = min(max(self._granted // 6, SMALLEST_ROUND), LARGEST_ROUND)
        self._granted = 0

    def _freed(self, ended: dict[str, int | None]) -> Fleet:
        """The fleet as it should be once these leases end. The ledger has the last word."""
        freed: dict[int | None, int] = {}
        for server_id in ended.values():
            freed[server_id] = freed.get(server_id, 0) + 1
        servers = [
            replace(s, current_process=max(0, s.current_process - freed[s.id]))
            if s.id in freed
            else s
            for s in self.fleet.servers
        ]
        return replace(self.fleet, servers=servers)

    async def _give_up(self, lanes: Sequence[Lane]) -> None:
        for lane in lanes:
            heads = await self._backlog.heads([lane] * LARGEST_ROUND)
            await self._stores.log.apply(lifecycle.give_up_unsupported, (h.task_id for h in heads))
            self.loop.wake()

    async def _dispatch(self, grants: Sequence[Grant]) -> None:
        deadline = clock.after(clock.now(), self._stores.settings.lease_seconds)
        self._granted += len(grants)
        commands = []
        for lease_id, task, server in grants:
            self._turns.served(task.lane)
            lease = TaskDispatched(lease_id, server.id, deadline)
            commands.append((task.id, partial(lifecycle.dispatch, lease=lease, seq=task.seq)))
        unsent = {grant.task.id: grant for grant in grants}

        def send(changes: Iterable[Change]) -> None:
            for task, _ in changes:
                if task.id in unsent and task.holds(unsent[task.id].lease_id):
                    self._sender.send(task, unsent.pop(task.id).server)

        known = {grant.task.id: grant.task for grant in grants}
        await patiently(partial(self._stores.log.commit, commands, known, then=send))
        for lease_id, _, server in unsent.values():  # a cancellation, say, got in first
            self.end(lease_id, server.id)
