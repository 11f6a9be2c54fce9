"""Hosts and sites, in the forms in which they are compared and shown."""

import re
import unicodedata
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import quote, unquote, urlsplit

import idna
from ada_url import normalize_url

LABELS = re.compile(r"[a-z0-9_]([a-z0-9_-]{0,62})(\.[a-z0-9_]([a-z0-9_-]{0,62}))*")
SCHEME = re.compile(r"[a-z][a-z0-9+.-]*://", re.IGNORECASE)
WWW = re.compile(r"^(www\.)+(?=.*\.)")
NOT_IN_PATH = re.compile(r"[\s\x00-\x1f\x7f%#?\\]")


def ascii_host(host: str) -> str:
    """`Bücher.example.` gives `xn--bcher-kva.example`. Raises ValueError if it is no host."""
    if ":" in host:
        return f"[{ip_address(host.strip('[]'))}]"
    name = host.rstrip(".").lower()
    if not name.isascii():
        try:
            name = idna.encode(name, uts46=True).decode()
        except idna.IDNAError:
            name = ""
    if len(name) > 253 or not LABELS.fullmatch(name):
        raise ValueError(f'"{host[:80]}" is not a host name')
    return name


def host_and_path(site: str) -> tuple[str, str]:
    """Split `shop.example/blog/`, or a URL, into an ASCII host without `www.` and `/blog`."""
    parts = urlsplit(site if SCHEME.match(site) else f"//{site}")
    host = WWW.sub("", ascii_host(parts.hostname or ""))
    return host, unicodedata.normalize("NFC", unquote(parts.path)).rstrip("/")


def site_name(site: str) -> str:
    """A site as it is stored and shown. Reading that again gives the same host and path."""
    host, path = host_and_path(site)
    return host + NOT_IN_PATH.sub(lambda found: quote(found[0]), path)


def points_to(link: str, target: str, *, subdomains: bool = True) -> bool:
    """Whether a link leads to the target site, and to its path if the target has one."""
    try:
        host, path = host_and_path(link)
    except ValueError:
        return False
    target_host, target_path = host_and_path(target)
    on_site = host == target_host or (subdomains and host.endswith(f".{target_host}"))
    return on_site and f"{path}/".startswith(f"{target_path}/")


@lru_cache(maxsize=4096)
def link_key(url: str) -> str:
    """The same for every spelling of a URL, whichever worker or release wrote it."""
    try:
        return normalize_url(url)
    except ValueError:
        return url


def page_key(url: str | None) -> str:
    """Also the same over HTTP and HTTPS, with and without `www.`."""
    return link_key(url or "").partition("://")[2].removeprefix("www.") or url or ""
