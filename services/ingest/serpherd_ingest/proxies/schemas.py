"""Requests about proxies."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from serpherd_core.net.links import ascii_host
from serpherd_ingest import fields as f


def _host(host: str) -> str:
    try:
        return ascii_host(host.strip()).strip("[]")
    except ValueError:  # its message quotes the text, which may be a misplaced password
        raise ValueError("is not a host name or an IP address") from None


def _login(text: str) -> str:
    if any(character < " " for character in text):
        raise ValueError("holds a control character")
    return text


Scheme = Annotated[Literal["http", "https", "socks5"], f.AnyCase]
Host = Annotated[str, Field(max_length=255), AfterValidator(_host)]
Port = Annotated[f.Count, Field(ge=1, le=65_535)]
Login = Annotated[str, Field(max_length=255), AfterValidator(_login)]


class ProxyChange(f.Form):
    """Only the fields that are sent change."""

    scheme: Scheme = "http"
    host: Host = ""
    port: Port = 1
    username: Login | None = None
    password: Login | None = None
    is_active: bool = True


class NewProxy(ProxyChange):
    """The password is stored encrypted, and only ever given to a worker."""

    host: Host
    port: Port
