"""Registers the fake workers as Serpherd's servers."""

import httpx

from bench.speed.fake_peers import FakePeers


class FakeFleet:
    def __init__(self, admin: httpx.AsyncClient, peers: FakePeers) -> None:
        self._admin = admin
        self._peers = peers
        self._ids: list[int] = []

    async def replace(self, count: int, slots: int) -> None:
        """Make the fleet that many servers, each with that many slots."""
        await self.clear()
        for url in self._peers.servers(count, slots):
            server = {"ip": url, "limit_process": slots, "is_active": True}
            made = await self._admin.post("/servers", json=server)
            self._ids.append(made.raise_for_status().json()["id"])

    async def clear(self) -> None:
        while self._ids:
            (await self._admin.delete(f"/servers/{self._ids.pop()}")).raise_for_status()
