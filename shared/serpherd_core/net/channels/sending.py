"""Runs apprise in a child process.

It blocks, opens its own sockets and takes much memory. In a child, every connection can be vetted,
a time limit can be kept, and no other delivery waits for it.
"""

import asyncio
import os
import signal
import sys
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import suppress

import msgspec

from serpherd_core.net.channels.messages import Order, Outcome

CHILD = "serpherd_core.net.channels.child"


async def run(order: Order, seconds: float) -> Outcome:
    # Behind a proxy, the address that is connected to could not be vetted.
    hidden = (n for n in os.environ if n.lower().endswith("_proxy") or n.startswith("SERPHERD_"))
    env = {name: os.environ[name] for name in os.environ.keys() - {*hidden}} | {"NETRC": os.devnull}
    child = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", CHILD, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=env
    )
    try:
        async with asyncio.timeout(seconds):
            answer, _ = await child.communicate(msgspec.json.encode(order))
        return msgspec.json.decode(answer, type=Outcome)
    except TimeoutError:
        return Outcome(error=f"no answer within {seconds:.3g} s")
    except msgspec.DecodeError:
        return Outcome(error="the program that sends it ended without an answer")
    finally:
        if child.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(child.pid, signal.SIGKILL)
            await child.wait()
