"""Tells captchas that come at any pace from those that the pace causes.

A tenth of all searches may meet one however slow they are. Slowing down for each would end at a
standstill. So a slowdown that leaves their share as it was is undone, and that share put up with.
"""

from msgspec import Struct
from msgspec.structs import replace

SAMPLE_CAPTCHAS, SAMPLE_CUTS = 10, 3  # the least of each
FUTILE_SLOWDOWN = 3
ALIKE, UNRELATED = 1.8, 3  # ratios between two shares
WALL_SHARE = 0.45  # more than this is never put up with


class Sample(Struct, frozen=True, omit_defaults=True):
    interval: float = 0  # at its first cut
    cuts: int = 0
    answers: int = 0
    captchas: int = 0

    @property
    def share(self) -> float:
        return self.captchas / max(1, self.answers + self.captchas)


class Background(Struct, frozen=True, omit_defaults=True):
    sample: Sample = Sample()  # the one that is being taken
    earlier: Sample = Sample()  # the start of the slowdown or, once that is undone, its end
    trusted_for: int = 0  # samples, after which the finding is put to the test again
    findings: int = 0  # in a row. Each is trusted for twice as long.

    @property
    def share(self) -> float:
        """The share of captchas that is put up with."""
        return self.earlier.share if self.trusted_for else 0

    def counting(self, *, answers: int = 0, captchas: int = 0) -> "Background":
        old = self.sample
        new = Sample(old.interval, old.cuts, old.answers + answers, old.captchas + captchas)
        return replace(self, sample=new)

    def after_cut(self, interval: float) -> tuple["Background", float]:
        """Gives the interval to go on with, which is this one unless a sample has ended."""
        old = self.sample
        sample = replace(old, interval=old.interval or interval, cuts=old.cuts + 1)
        if sample.captchas < SAMPLE_CAPTCHAS or sample.cuts < SAMPLE_CUTS:
            return replace(self, sample=sample), interval
        return (self._check if self.trusted_for else self._compare)(sample, interval)

    def _compare(self, sample: Sample, interval: float) -> tuple["Background", float]:
        earlier, share = self.earlier, sample.share
        is_related = earlier.share / UNRELATED < share < min(earlier.share * UNRELATED, WALL_SHARE)
        if sample.interval < earlier.interval or not is_related:
            return Background(earlier=sample, findings=self.findings), interval
        if sample.interval < FUTILE_SLOWDOWN * earlier.interval or share < earlier.share / ALIKE:
            return replace(self, sample=Sample()), interval
        both = sample.answers + earlier.answers, sample.captchas + earlier.captchas
        findings = min(self.findings + 1, 6)
        found = Background(Sample(), Sample(interval, 0, *both), 3 * 2**findings, findings)
        return found, earlier.interval

    def _check(self, sample: Sample, interval: float) -> tuple["Background", float]:
        """If the first sample back at speed is worse, the pace was the cause after all."""
        if self.trusted_for == 3 * 2**self.findings and sample.share > ALIKE * self.share:
            return Background(), max(interval, self.earlier.interval)
        if sample.share > UNRELATED * self.share:
            return Background(), interval
        if self.trusted_for == 1:
            return Background(earlier=sample, findings=self.findings), interval
        return replace(self, sample=Sample(), trusted_for=self.trusted_for - 1), interval
