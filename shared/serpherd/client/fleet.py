"""Servers, proxies and engines. All need an admin's key."""

from typing import Literal, Unpack

from serpherd.client.fields import NewServerFields, ProxyFields, ServerFields
from serpherd.client.methods import iteration, operation
from serpherd.client.plans import Plan, Planner, Send, Stream, path
from serpherd.models import Engine, Proxy, ProxyImport, Server, ServerWithSecret


class Fleet(Planner):
    @iteration
    def servers(self) -> Stream[Server]:
        return self._each(Server, "/servers", None)

    @operation
    def add_server(self, **fields: Unpack[NewServerFields]) -> Plan[ServerWithSecret]:
        """Needs `ip` and `limit_process`. The server gets work once `is_active` is true."""
        return self._fetch(ServerWithSecret, Send("POST", "/servers", json=fields))

    @operation
    def change_server(self, server_id: int, **fields: Unpack[ServerFields]) -> Plan[Server]:
        return self._fetch(Server, Send("PATCH", path("servers", server_id), json=fields))

    @operation
    def replace_server_secret(self, server_id: int) -> Plan[ServerWithSecret]:
        return self._fetch(ServerWithSecret, Send("POST", path("servers", server_id, "secret")))

    @operation
    def delete_server(self, server_id: int) -> Plan[None]:
        return self._do(Send("DELETE", path("servers", server_id)))

    @operation
    def engines(self) -> Plan[list[Engine]]:
        return self._list(Engine, Send("GET", "/engines"))

    @operation
    def limit_engine(self, name: str, per_minute: int | None) -> Plan[Engine]:
        """None lifts the limit, and 0 pauses the engine."""
        body = {"per_minute": per_minute}
        return self._fetch(Engine, Send("PATCH", path("engines", name), json=body))

    @iteration
    def proxies(self) -> Stream[Proxy]:
        return self._each(Proxy, "/proxies", None)

    @operation
    def add_proxy(self, **fields: Unpack[ProxyFields]) -> Plan[Proxy]:
        """Needs `host` and `port`."""
        return self._fetch(Proxy, Send("POST", "/proxies", json=fields))

    @operation
    def import_proxies(
        self, content: bytes, *, scheme: Literal["http", "https", "socks5"] = "http"
    ) -> Plan[ProxyImport]:
        """Add a list of proxies, one to a line. `scheme` is for lines that name none."""
        request = Send("POST", "/proxies/import", {"scheme": scheme}, content=content)
        return self._fetch(ProxyImport, request)

    @operation
    def change_proxy(self, proxy_id: int, **fields: Unpack[ProxyFields]) -> Plan[Proxy]:
        return self._fetch(Proxy, Send("PATCH", path("proxies", proxy_id), json=fields))

    @operation
    def delete_proxy(self, proxy_id: int) -> Plan[None]:
        return self._do(Send("DELETE", path("proxies", proxy_id)))
