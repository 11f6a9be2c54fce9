"""Looking at processes from outside."""

import asyncio

import psutil


async def until(condition, seconds=60):
    async with asyncio.timeout(seconds):
        while not (value := condition()):
            await asyncio.sleep(0.02)
    return value


def living(processes):
    """Those of these `psutil.Process` objects that still run."""

    def runs(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if runs(process)]


def listeners(processes):
    """The address and port of each socket that these processes listen on."""
    return {
        tuple(socket.laddr)
        for process in processes
        for socket in process.net_connections()
        if socket.status == psutil.CONN_LISTEN
    }
