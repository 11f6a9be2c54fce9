"""Answers each new task from the cache if it can be, and sends it to its lane if not.

While the service is behind, users take turns. It then keeps only the ids of new tasks, so that it
can empty its queue quickly and see who else is waiting. After a crash the sweep finds those tasks.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from serpherd_core.domain import ids
from serpherd_core.domain.tasks import lifecycle
from serpherd_core.domain.tasks.events import Announcement, TaskCreated
from serpherd_core.domain.tasks.task import Task
from serpherd_core.runtime import clock
from serpherd_core.runtime.loops import Loop
from serpherd_core.runtime.outages import retry_during_outage
from serpherd_core.stores.cache import Cache
from serpherd_core.stores.event_log import EventLog

BEHIND_SECONDS = 0.5
TURN_TASKS = 250
ID_BYTES = 12
WAITING_BYTES = 48 << 20  # four million tasks; past that, they wait in the broker


@dataclass
class CacheLookup:
    _events: EventLog
    _cache: Cache
    _waiting: dict[int, bytearray] = field(default_factory=dict)  # by owner, in order of turns
    _waiting_bytes: int = 0

    def __post_init__(self) -> None:
        self.loop = Loop(self.take_turn, 60)

    async def receive(self, news: Sequence[Announcement]) -> None:
        fresh, tasks = clock.from_now(-BEHIND_SECONDS), []
        for each in news:
            if not isinstance(request := each.event, TaskCreated):
                continue
            is_behind = each.at < fresh or request.owner in self._waiting
            if is_behind and self._waiting_bytes < WAITING_BYTES and ids.is_id(each.task_id):
                self._waiting.setdefault(request.owner, bytearray()).extend(
                    bytes.fromhex(each.task_id)
                )
                self._waiting_bytes += ID_BYTES
                self.loop.wake()
            else:  # The first event is the whole task. If the log has moved on, `commit` finds out.
                tasks.append(Task(each.task_id, request, each.at))
        await self._look_up(tasks)

    async def take_turn(self) -> bool:
        """The next user's oldest tasks. If this fails, the sweep announces them again."""
        if (owner := next(iter(self._waiting), None)) is None:
            return False
        waiting = self._waiting[owner]
        turn = waiting[: TURN_TASKS * ID_BYTES]
        del waiting[: len(turn)]
        self._waiting_bytes -= len(turn)
        try:
            await retry_during_outage(
                partial(self._load_and_look_up, turn.hex(" ", ID_BYTES).split())
            )
        finally:
            if self._waiting.pop(owner):  # only now, so that whoever came meanwhile goes first
                self._waiting[owner] = waiting
        return bool(self._waiting)

    async def _load_and_look_up(self, task_ids: Sequence[str]) -> None:
        await self._look_up(list((await self._events.load(task_ids)).values()))

    async def _look_up(self, tasks: Sequence[Task]) -> None:
        answers = await self._cache.look_up(tasks)
        commands = ((t.id, partial(lifecycle.look_up, answer=answers.get(t.id))) for t in tasks)
        await self._events.commit(commands, known={task.id: task for task in tasks})
