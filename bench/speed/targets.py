"""The targets, and whether the recorded figures meet them. Pure."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from bench.speed.plan import SERVERS
from bench.speed.record import BenchRecord
from bench.speed.stats import growth, ratio
from serpherd_cli.stack.services import SERVICES


class Target(NamedTuple):
    words: str
    form: str  # how to print the value that is judged
    least: float = -math.inf
    most: float = math.inf

    def verdict(self, value: float | None) -> str:
        if value is None:
            return "not judged"
        word = "met" if self.least <= value <= self.most else "missed"
        return f"{word}: {self.form.format(value)}"


FASTER = Target("5 × Celery", "{:.2f} ×", least=5)
LONE = Target("at most 1.5 × Celery", "{:.2f} ×", most=1.5)
BUSY = Target("95%", "{:.1f}%", least=95)
BACKLOG = Target("90% of the row above", "{:.1%}", least=0.9)
FLEET = Target("80% of the row above", "{:.1%}", least=0.8)
LINEAR = Target("at most 10 × the row above", "{:.2f} ×", most=10)
ACCEPT_TIME = Target("about 2 s", "{:.2f} s", most=2)
PEAK_MEMORY = Target("under 250 MB", "{:.0f} MB", most=250)
MEMORY_GROWTH = Target("flat: at most 5%", "{:+.1f}%", most=5)
IDLE = Target("under 3%", "{:.2f}%", most=3)


class Row(NamedTuple):
    title: str
    runs: dict[str, list[float]]  # by system
    target: str
    verdict: str


def rows(record: BenchRecord) -> list[Row]:
    """A row for each measure that has a figure."""
    return [row for row in (*_timed(record), *_memory(record)) if any(row.runs.values())]


def _timed(record: BenchRecord) -> Iterator[Row]:
    plan, runs = record.plan, record.runs

    def row(
        title: str, measure: str, target: Target | None = None, against: list[float] | None = None
    ) -> Row:
        each = {system: runs(measure, system) for system in record.figures}
        if not target:
            return Row(title, each, "", "")
        value = ratio(runs(measure), [1] if against is None else against)
        return Row(title, each, target.words, target.verdict(value))

    yield row("Uncached tasks a second", "uncached", FASTER, runs("uncached", "celery"))
    yield row("Cached tasks a second", "cached", FASTER, runs("cached", "celery"))
    yield row("A lone task, median ms", "lone ms", LONE, runs("lone ms", "celery"))
    yield row(f"Slots kept busy, % of {plan.slots}", "slots busy %", BUSY)
    yield row(f"Tasks a second, {SERVERS} servers", "few servers")
    yield row(f"Tasks a second, {plan.servers} servers", "many servers", FLEET, runs("few servers"))
    yield row("Accepting 1,000 tasks, s", "accept 1000 s")
    yield row("Accepting 10,000 tasks, s", "accept 10000 s", LINEAR, runs("accept 1000 s"))
    yield row("Accepting 10,000 tasks, s", "accept 10000 s", ACCEPT_TIME)
    waiting = f"{plan.backlog:,} waiting"
    yield row(f"Tasks a second, {plan.small_backlog:,} waiting", "small backlog")
    yield row(f"Tasks a second, {waiting}", "backlog", BACKLOG, runs("small backlog"))
    yield row(f"Five services idle, {waiting}, % of a core", "idle %", IDLE)
    yield row(f"Tasks a second over {plan.soak_minutes:g} minutes, {waiting}", "soak")


def _memory(record: BenchRecord) -> Iterator[Row]:
    if samples := {n: s for n, s in record.group("memory MB").items() if n in SERVICES}:
        peak = max(map(max, samples.values()))
        rise = 100 * max(map(growth, samples.values()))
        for title, value, target in (
            ("Peak memory of any service, MB", peak, PEAK_MEMORY),
            ("Most growth of a service's memory, %", rise, MEMORY_GROWTH),
        ):
            yield Row(title, {"serpherd": [value]}, target.words, target.verdict(value))
