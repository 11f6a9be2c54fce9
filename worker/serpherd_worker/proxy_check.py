"""After an error, finds out whether the proxy was at fault, whatever library the handler used.

An error's text cannot tell: a crawled site may answer 407 itself.
"""

import asyncio
import ssl
from base64 import b64encode
from contextlib import closing

from serpherd_worker.protocol import Proxy

CONNECT_SECONDS, LOGIN_SECONDS = 3, 1
NOWHERE = "serpherd.invalid:443"  # no such name can exist, so the proxy connects to nothing


async def is_unusable(proxy: Proxy) -> bool:
    """Whether it takes no connection, or refuses the login."""
    tls = ssl.create_default_context() if proxy.scheme == "https" else None
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            reader, writer = await asyncio.open_connection(proxy.host, proxy.port, ssl=tls)
    except (OSError, ValueError):
        return True
    login = (proxy.username or "").encode(), (proxy.password or "").encode()
    refuses = _socks_refuses if proxy.scheme == "socks5" else _http_refuses
    try:
        with closing(writer):
            return await asyncio.wait_for(refuses(reader, writer, *login), LOGIN_SECONDS)
    except (OSError, EOFError, ValueError):
        return False


async def _http_refuses(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, user: bytes, password: bytes
) -> bool:
    login = f"Proxy-Authorization: Basic {b64encode(user + b':' + password).decode()}\r\n"
    head = f"CONNECT {NOWHERE} HTTP/1.1\r\nHost: {NOWHERE}\r\n{login if user else ''}\r\n"
    writer.write(head.encode())
    return (await reader.readexactly(12))[9:] in (b"401", b"407")


async def _socks_refuses(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, user: bytes, password: bytes
) -> bool:
    """RFC 1928 and 1929: method 0 is no login, and 2 is a username and a password."""
    writer.write(b"\x05\x02\x00\x02" if user else b"\x05\x01\x00")
    if (method := (await reader.readexactly(2))[1]) != 2:
        return method != 0
    writer.write(
        b"\x01%c%b%c%b" % (len(user[:255]), user[:255], len(password[:255]), password[:255])
    )
    return (await reader.readexactly(2))[1] != 0
