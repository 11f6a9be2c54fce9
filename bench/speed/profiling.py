"""Recording the services with py-spy, as folded stacks."""

import asyncio
import shutil
import signal
import sysconfig
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from bench.speed.tally import BadRunError

# Sampling without pausing the process may tear a stack, but disturbs the run least.
OPTIONS = ("--format=raw", "--rate=50", "--nonblocking")


def find_py_spy() -> str | None:
    return shutil.which("py-spy", path=sysconfig.get_path("scripts")) or shutil.which("py-spy")


@asynccontextmanager
async def recording(pids: Mapping[str, Sequence[int]], stem: Path) -> AsyncIterator[None]:
    """Writes `STEM-SERVICE.txt` for each service."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    async with AsyncExitStack() as exits:
        for name, (pid,) in pids.items():
            await exits.enter_async_context(_spy(pid, Path(f"{stem}-{name}.txt")))
        yield


@asynccontextmanager
async def _spy(pid: int, output: Path) -> AsyncIterator[None]:
    output.unlink(missing_ok=True)
    spy = await asyncio.create_subprocess_exec(
        *(str(find_py_spy()), "record", *OPTIONS, f"--pid={pid}", f"--output={output}"),
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    assert spy.stdout
    said = await spy.stdout.readline()  # its first line comes once it has attached, or failed to
    try:
        yield
    finally:
        if spy.returncode is None:
            spy.send_signal(signal.SIGINT)
        said += (await spy.communicate())[0]
    if not output.exists():
        raise BadRunError(f"py-spy wrote no {output}: {said.decode().strip()}")
