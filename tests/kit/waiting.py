import asyncio
import inspect
import time


async def until(probe, seconds=30):
    """Poll a function, plain or async, until it gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while True:
        value = probe()
        if value := await value if inspect.isawaitable(value) else value:
            return value
        assert time.monotonic() < deadline, f"not true after {seconds} s: {_source(probe)}"
        await asyncio.sleep(0.03)


def _source(probe):
    return inspect.getsource(probe).strip() if inspect.isfunction(probe) else probe
