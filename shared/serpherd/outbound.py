"""HTTP sessions for requests sent once for each task.

These use aiohttp, which sends about twenty times as many as httpx with 100 in flight.
"""

import errno
import socket
from collections.abc import Callable, Sequence
from ipaddress import ip_address
from typing import Any

import aiohttp

from serpherd.addresses import Network, is_allowed

# Below the 5 s after which common servers close an idle connection, so that none is reused
# just as it closes.
KEEP_ALIVE_SECONDS = 2
CONNECT_SECONDS = 5


class ForbiddenAddressError(OSError):
    """A host resolved to an address that is neither public nor allowed."""


def vetted_sockets(allowed: Sequence[Network]) -> Callable[[Any], socket.socket]:
    """Check each address where its socket opens, so that no DNS answer or redirect gets round it."""

    def open_socket(info: Any) -> socket.socket:
        family, kind, protocol, _, (host, *_) = info
        if not is_allowed(ip_address(host), allowed):
            reason = f"{host} is not a public address, and not in SERPHERD_ALLOW_NETWORKS"
            raise ForbiddenAddressError(errno.EACCES, reason)
        return socket.socket(family, kind, protocol)

    return open_socket


def session(allowed: Sequence[Network] | None = None) -> aiohttp.ClientSession:
    """A session with no cookies and no overall time limit: callers set their own.

    With `allowed`, it reaches only public addresses and those networks.
    """
    connector = aiohttp.TCPConnector(
        limit=0,
        keepalive_timeout=KEEP_ALIVE_SECONDS,
        socket_factory=None if allowed is None else vetted_sockets(allowed),
    )
    return aiohttp.ClientSession(
        connector=connector,
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(connect=CONNECT_SECONDS),
        headers={"User-Agent": "Serpherd"},
        auto_decompress=False,
    )
