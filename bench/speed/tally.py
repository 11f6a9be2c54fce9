"""What the workers and the receiver saw in one run, and whether that run is valid."""

from collections import Counter
from collections.abc import Set
from dataclasses import dataclass, field


class BadRunError(Exception):
    """The system did not do its job, so its speed means nothing."""


@dataclass
class Tally:
    starts: list[float] = field(default_factory=list)  # when each dispatch arrived
    servers: set[bytes] = field(default_factory=set)
    answered: set[str] = field(default_factory=set)  # keywords whose result was posted
    delivered: set[str] = field(default_factory=set)  # keywords whose webhook arrived
    last_webhook_at: float = 0
    faults: Counter[str] = field(default_factory=Counter)

    def verify(self, keywords: Set[str], dispatches: int | None) -> None:
        """Raise unless just these keywords were delivered, after just so many dispatches."""
        problems = [f"{fault} ({times} times)" for fault, times in self.faults.items()]
        if missing := keywords - self.delivered:
            problems.append(f"{len(missing)} of {len(keywords)} webhooks did not arrive")
        if unexpected := self.delivered - keywords:
            problems.append(f"{len(unexpected)} webhooks were for other tasks")
        if dispatches not in (None, len(self.starts)):
            problems.append(f"{len(self.starts)} dispatches where {dispatches} were due")
        if problems:
            raise BadRunError("; ".join(problems))
