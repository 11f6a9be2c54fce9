"""Brings a server back into rotation once its health route answers."""

import asyncio
from collections.abc import Collection, Sequence

import structlog

from serpherd_core.domain.fleet import Server
from serpherd_core.net.outbound import Http, NoReplyError
from serpherd_core.stores.servers import ServerStore

log = structlog.get_logger()

ANSWER_SECONDS = 3


async def probe_down_servers(
    store: ServerStore, http: Http, servers: Sequence[Server], resting: Collection[int]
) -> bool:
    """True if any server came back."""

    async def probe(server: Server) -> bool:
        try:
            reply = await http.request(f"{server.url}/health", ANSWER_SECONDS)
        except NoReplyError:
            return False
        if reply.status >= 500:
            return False
        await store.mark_up(server.id)
        log.info("server back in rotation", server_id=server.id)
        return True

    down = [server for server in servers if server.down_since and server.id not in resting]
    return any(await asyncio.gather(*map(probe, down)))
