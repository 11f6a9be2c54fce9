"""Whose task goes next. Users take turns; within a user's tasks, priority decides."""

from collections import defaultdict, deque
from collections.abc import Mapping

from serpherd.rules.events import Priority
from serpherd.rules.lanes import Lane


def preference(turn: int) -> tuple[Priority, ...]:
    """Of 16 turns with work at every priority, high gets 12, normal 3 and low 1."""
    if turn % 16 == 15:
        return ("low", "normal", "high")
    if turn % 4 == 3:
        return ("normal", "high", "low")
    return ("high", "normal", "low")


class Turns:
    def __init__(self) -> None:
        self._clock = 0
        self._last_served: dict[int | Lane, int] = {}
        self._turns_taken: dict[int, int] = defaultdict(int)

    def plan(self, room: Mapping[Lane, int], slots: int) -> list[Lane]:
        """The lane that each of the next slots goes to, within the room that each lane has."""
        room = dict(room)
        lanes_of: dict[int, dict[Priority, deque[Lane]]] = defaultdict(dict)
        for lane in sorted(filter(room.get, room), key=self._waited_longest):
            lanes_of[lane.owner].setdefault(lane.priority, deque()).append(lane)
        owners = sorted(lanes_of, key=self._waited_longest)
        line = deque((owner, self._turns_taken[owner]) for owner in owners)

        picks: list[Lane] = []
        while line and len(picks) < slots:
            owner, turn = line.popleft()
            queues = lanes_of[owner]
            if lanes := next(filter(None, map(queues.get, preference(turn))), None):
                picks.append(lane := lanes.popleft())
                room[lane] -= 1
                if room[lane]:
                    lanes.append(lane)
                line.append((owner, turn + 1))
        return picks

    def served(self, lane: Lane) -> None:
        """Only a task that really got a slot uses up a turn."""
        self._clock += 1
        self._last_served[lane] = self._last_served[lane.owner] = self._clock
        self._turns_taken[lane.owner] += 1

    def keep_only(self, lanes: set[Lane]) -> None:
        wanted = lanes | {lane.owner for lane in lanes}
        self._last_served = {key: at for key, at in self._last_served.items() if key in wanted}

    def _waited_longest(self, key: int | Lane) -> int:
        return self._last_served.get(key, 0)
