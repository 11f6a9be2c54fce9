"""Brings a server back into rotation once its health route answers."""

import asyncio
from collections.abc import Sequence

import structlog

from serpherd import clock, outbound
from serpherd.rules.fleet import Server
from serpherd_dispatcher.ledger import Ledger
from serpherd_dispatcher.sender import Sender

log = structlog.get_logger()

ANSWER_SECONDS = 3


async def probe(ledger: Ledger, sender: Sender, servers: Sequence[Server]) -> bool:
    """True if any server came back."""

    async def revive(server: Server) -> bool:
        try:
            reply = await outbound.request(sender.http, f"{server.url}/health", ANSWER_SECONDS)
        except outbound.NoReplyError:
            return False
        if reply.status >= 500:
            return False
        await ledger.mark_up(server.id)
        log.info("server back in rotation", server_id=server.id)
        return True

    now = clock.now()
    down = [s for s in servers if s.down_since and sender.health[s.id].rest_until <= now]
    return any(await asyncio.gather(*map(revive, down)))
