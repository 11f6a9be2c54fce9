"""Servers, proxies and engines."""

from datetime import datetime
from typing import Literal

from serpherd.models.base import Model, Record


class Server(Record):
    name: str | None
    ip: str | None
    is_active: bool
    is_priority: bool
    limit_process: int
    current_process: int
    serves: list[str] | None
    weight: int
    share: float
    health: Literal["up", "down", "no_secret"]
    down_since: datetime | None
    down_reason: str | None


class ServerWithSecret(Server):
    secret: str


class Rest(Model):
    site: str
    until: datetime


class Proxy(Record):
    scheme: str
    host: str
    port: int
    username: str | None
    has_password: bool
    is_active: bool
    last_used_at: datetime | None
    successes: int
    captchas: int
    errors: int
    success_rate: float | None
    captcha_rate: float | None
    resting: list[Rest]


class ProxyImport(Model):
    created: int
    updated: int
    encoding: str | None = None


class Engine(Model):
    name: str
    per_minute: int | None
