"""The record as Markdown tables."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import median

from bench.speed import targets
from bench.speed.record import BenchRecord
from bench.speed.stats import figure, growth, spread

NAMES = {"serpherd": "Serpherd", "celery": "Celery", "relay": "Relay"}
KINDS = ("uncached", "cached")

Columns = Mapping[str, Mapping[str, Sequence[float]]]


def report(record: BenchRecord) -> str:
    return "\n\n".join(filter(None, _sections(record)))


def _sections(record: BenchRecord) -> Iterator[str]:
    systems = {system: name for system, name in NAMES.items() if system in record.figures}
    yield f"{record.machine}. Medians, with the lowest and the highest run in brackets."
    if record.plan.profile:
        yield "py-spy was recording, so Serpherd's rates are lower than they would be."
    yield _table(
        ("Measure", *systems.values(), "Target", "Result"),
        [
            (row.title, *(spread(row.runs.get(s, ())) for s in systems), row.target, row.verdict)
            for row in targets.rows(record)
        ],
    )
    if record.celery_pool:
        yield f"Celery ran with the pool {record.celery_pool}."
    trial = {kind: record.group(f"trial {kind}", "celery") for kind in KINDS}
    yield _medians("Celery's trial, tasks a second", trial)
    cpu = {
        f"{name} {kind}": record.group(f"{kind} cpu ms", system)
        for system, name in systems.items()
        for kind in KINDS
    }
    yield _medians("CPU ms for each task", cpu, total=True)
    stored = {kind: record.group(f"{kind} bytes") for kind in KINDS}
    yield _medians("Bytes for each task", stored | {"waiting": record.group("backlog bytes")})
    yield _medians("Idle CPU", {"% of a core": record.group("idle cpu %")})
    yield _table(
        ("Memory under load", "First MB", "Last MB", "Peak MB", "Growth"),
        [
            (name, *map(figure, (sizes[0], sizes[-1], max(sizes))), f"{growth(sizes):+.1%}")
            for name, sizes in record.group("memory MB").items()
        ],
    )
    for failure in record.failures:
        yield f"FAILED, with no figure from that run on: {failure}"


def _medians(title: str, columns: Columns, total: bool = False) -> str:
    filled = {
        head: {name: median(runs) for name, runs in column.items()}
        for head, column in columns.items()
        if column
    }
    names = dict.fromkeys(name for column in filled.values() for name in column)
    rows = [(n, *(figure(c[n]) if n in c else "" for c in filled.values())) for n in names]
    if total and rows:
        rows.append(("all", *(figure(sum(column.values())) for column in filled.values())))
    return _table((title, *filled), rows)


def _table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    if not rows:
        return ""
    widths = [max(map(len, column)) for column in zip(heads, *rows, strict=True)]
    lines = (heads, ["-" * width for width in widths], *rows)
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
