"""A minimal HTTP/1.1 server and client, so that the fake peers leave the CPU to the system."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple, cast

import httptools

OK = b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n"
POST = (
    b"POST /%b HTTP/1.1\r\nhost: %b\r\ncontent-type: application/json\r\n"
    b"content-length: %d\r\n\r\n%b"
)
RETRY_SECONDS = 0.1
TRIES = 50


class Listener(asyncio.Protocol):
    """Answers 200 to each request, then hands its path and body on."""

    def __init__(self, handle: Callable[[bytes, bytes], None]) -> None:
        self._handle = handle
        self._parser = httptools.HttpRequestParser(self)
        self._path = self._body = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_url(self, part: bytes) -> None:
        self._path += part

    def on_body(self, part: bytes) -> None:
        self._body += part

    def on_message_complete(self) -> None:
        path, body, self._path, self._body = self._path, self._body, b"", b""
        self._transport.write(OK)
        self._handle(path, body)


class Post(NamedTuple):
    host: bytes
    request: bytes
    tries_left: int = TRIES


class Poster:
    """Posts on kept-alive connections, and again after a 5xx or a lost connection."""

    def __init__(self, on_fault: Callable[[str], None]) -> None:
        self.on_fault = on_fault
        self.idle: dict[bytes, list[Connection]] = defaultdict(list)
        self._opening: set[asyncio.Task[None]] = set()

    def post(self, url: str, body: bytes) -> None:
        host, _, path = url.encode().removeprefix(b"http://").partition(b"/")
        self._send(Post(host, POST % (path, host, len(body), body)))

    def retry(self, post: Post) -> None:
        if not post.tries_left:
            return self.on_fault(f"a result was not taken in {TRIES} tries")
        again = post._replace(tries_left=post.tries_left - 1)
        asyncio.get_running_loop().call_later(RETRY_SECONDS, self._send, again)
        return None

    def _send(self, post: Post) -> None:
        if idle := self.idle[post.host]:
            idle.pop().send(post)
        else:
            self._opening.add(job := asyncio.create_task(self._open(post)))
            job.add_done_callback(self._opening.discard)

    async def _open(self, post: Post) -> None:
        host, port = post.host.decode().split(":")
        loop = asyncio.get_running_loop()
        try:
            await loop.create_connection(lambda: Connection(self, post), host, int(port))
        except OSError:
            self.retry(post)


class Connection(asyncio.Protocol):
    """Carries one post at a time, starting with the one that it was opened for."""

    def __init__(self, poster: Poster, first: Post) -> None:
        self._poster = poster
        self._post = first
        self._idle = poster.idle[first.host]
        self._is_waiting = True
        self._parser = httptools.HttpResponseParser(self)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self.send(self._post)

    def send(self, post: Post) -> None:
        self._post, self._is_waiting = post, True
        if not self._transport.is_closing():  # else `connection_lost` is about to retry it
            self._transport.write(post.request)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_message_complete(self) -> None:
        self._is_waiting = False
        self._idle.append(self)
        if (status := self._parser.get_status_code()) >= 500:
            self._poster.retry(self._post)
        elif status >= 300:
            self._poster.on_fault(f"a result was refused with {status}")

    def connection_lost(self, _error: Exception | None) -> None:
        if self._is_waiting:
            self._poster.retry(self._post)
        else:
            self._idle.remove(self)
