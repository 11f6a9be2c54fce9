"""The CPU time and the memory of named processes."""

import asyncio
import time
from collections.abc import Mapping, Sequence

import psutil

QUIET_CORES = 0.15
SAMPLE_SECONDS = 0.25
MAX_WAIT_SECONDS = 15


class Meter:
    """Counts each process with its children. One that has died raises `psutil.NoSuchProcess`."""

    def __init__(self, pids: Mapping[str, Sequence[int]]) -> None:
        self._groups = {name: _with_children(some) for name, some in pids.items()}
        self._groups["harness"] = [psutil.Process()]
        self._before = self._cpu()

    def spent(self) -> dict[str, float]:
        """CPU seconds since the meter was made."""
        return {name: seconds - self._before[name] for name, seconds in self._cpu().items()}

    def megabytes(self) -> dict[str, float]:
        groups = self._groups.items()
        return {name: sum(p.memory_info().rss for p in group) / 1e6 for name, group in groups}

    async def until_quiet(self) -> None:
        """Let the work that trails a run end, so that it is charged to that run."""
        give_up_at = time.monotonic() + MAX_WAIT_SECONDS
        while time.monotonic() < give_up_at:
            before = sum(self._cpu().values())
            await asyncio.sleep(SAMPLE_SECONDS)
            if sum(self._cpu().values()) - before < QUIET_CORES * SAMPLE_SECONDS:
                return

    def _cpu(self) -> dict[str, float]:
        groups = self._groups.items()
        return {name: sum(sum(p.cpu_times()[:2]) for p in group) for name, group in groups}


def _with_children(pids: Sequence[int]) -> list[psutil.Process]:
    parents = [psutil.Process(pid) for pid in pids]
    return [each for parent in parents for each in (parent, *parent.children(recursive=True))]
