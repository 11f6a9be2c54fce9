import asyncio

import pytest

from serpherd_core.net.timeouts import cleanup_timeout


@pytest.mark.parametrize(
    ("seconds", "cancellations", "timed_out"), [(0.01, 1, True), (9, 2, False)]
)
async def test_a_cancelled_task_can_time_out_and_be_cancelled_again(
    seconds, cancellations, timed_out
):
    went_on = []

    async def work():
        try:
            await asyncio.sleep(9)
        finally:
            with pytest.raises(TimeoutError):
                async with cleanup_timeout(seconds):
                    await asyncio.sleep(9)
            went_on.append(True)

    task = asyncio.create_task(work())
    for _ in range(cancellations):
        await asyncio.sleep(0)
        task.cancel()
    await asyncio.wait([task])
    assert (task.cancelled(), bool(went_on)) == (True, timed_out)
