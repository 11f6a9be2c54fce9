import pytest

from bench.chaos.faults import TARGETS
from bench.chaos.run import run


@pytest.mark.system
async def test_nothing_is_lost_or_overrun_when_every_service_and_store_is_killed(tmp_path):
    report = await run(tmp_path, seed=1, tasks=1500, kills=len(TARGETS), say=print)

    assert report.violations == {}
    assert report.figures["tasks accepted"] == 1500
    assert report.figures["kills on work in flight"] > len(TARGETS) / 2
