"""`python -m tests.kit.behind_nat SOCKET PORT ARGS`, in an empty network namespace.

Runs `serpherd ARGS` there, with a site to crawl. Connections to PORT lead out through the Unix
socket, and none leads in.
"""

import asyncio
import fcntl
import signal
import socket
import struct
import sys
from contextlib import closing, suppress
from functools import partial

from aiohttp import web

from tests.kit.serving import Loopback

SITE_PORT = 8080
SIOCSIFFLAGS, UP = 0x8914, 0x1


class Site(Loopback):
    port = SITE_PORT

    async def handle(self, request):
        return web.Response(
            text='<a href="https://shop.example/">tea</a>', content_type="text/html"
        )


async def _copy(reader, writer):
    with closing(writer), suppress(OSError):
        while chunk := await reader.read(65_536):
            writer.write(chunk)


async def relay(connect, reader, writer):
    answers, onward = await connect()
    await asyncio.gather(_copy(reader, onward), _copy(answers, writer))


async def main(door, port, *args):
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", UP))
    outward = partial(relay, partial(asyncio.open_unix_connection, door))
    async with Site(), await asyncio.start_server(outward, "127.0.0.1", port):
        worker = await asyncio.create_subprocess_exec(sys.executable, "-m", "serpherd_cli", *args)
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, worker.terminate)
        await worker.wait()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
