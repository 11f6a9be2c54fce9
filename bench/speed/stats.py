"""Pure functions that compute and format the benchmark's statistics."""

from collections.abc import Sequence
from statistics import median


def ratio(runs: Sequence[float], against: Sequence[float]) -> float | None:
    """The ratio of the two medians, or None while either side has no run."""
    return median(runs) / median(against) if runs and against else None


def busy_share(starts: Sequence[float], task_seconds: float, slots: int) -> float:
    """The share of slot time spent on tasks, given when each task began.

    The first and the last round of tasks lie outside the window: there the slots are still
    filling, or the backlog has run out.
    """
    ordered = sorted(starts)
    opens, closes = ordered[slots], ordered[-slots]
    busy = sum(max(0, min(start + task_seconds, closes) - max(start, opens)) for start in ordered)
    return busy / (slots * (closes - opens))


def growth(samples: Sequence[float]) -> float:
    """How far the last fifth lies above the second: 0.1 is 10%. The first fifth is warm-up."""
    fifth = max(1, len(samples) // 5)
    return median(samples[-fifth:]) / median(samples[fifth : 2 * fifth] or samples) - 1


def figure(value: float) -> str:
    """Format with fewer decimals as the value grows: 0.89, 56.7, 1,234."""
    return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"


def spread(runs: Sequence[float]) -> str:
    """The median, then the lowest and the highest run."""
    if len(runs) < 2:
        return "".join(map(figure, runs))
    return f"{figure(median(runs))} ({figure(min(runs))}–{figure(max(runs))})"
