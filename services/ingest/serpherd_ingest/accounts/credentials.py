"""API keys and login tokens, and the account that each one stands for."""

import hashlib
import hmac
import secrets
import time
from typing import Any, NamedTuple

import jwt

from serpherd.stores.backbone import Backbone
from serpherd.stores.mysql import Row
from serpherd.stores.tables import ADMIN, api_keys, users

TOKEN_SECONDS = 12 * 3600
REMEMBER_SECONDS = 2  # and so the longest that another replica honours a revoked key
LIVING = users.select().where(users.c.deleted_at.is_(None))


class Account(NamedTuple):
    id: int
    is_admin: bool
    requests_per_minute: int | None
    max_waiting_tasks: int | None


def new_key() -> str:
    return f"sk_{secrets.token_urlsafe(32)}"


def digest(key: str) -> str:
    """A key is long and random, so a fast hash is enough."""
    return hashlib.sha256(key.encode()).hexdigest()


def key_row(user_id: int, name: str, key: str) -> dict[str, Any]:
    return {"user_id": user_id, "name": name, "prefix": key[:8], "digest": digest(key)}


class Credentials:
    def __init__(self, stores: Backbone) -> None:
        self._mysql = stores.mysql
        self._signing_key = stores.vault.key_for("login")
        self._recent: dict[str, Account] = {}
        self._forget_at = 0.0

    def forget(self) -> None:
        """Call after any change to a user or a key."""
        self._recent = {}
        self._forget_at = time.monotonic() + REMEMBER_SECONDS

    async def account_for(self, bearer: str) -> Account | None:
        if time.monotonic() > self._forget_at:
            self.forget()
        recent = self._recent  # if that is forgotten while we read, so is what we read
        if bearer not in recent:
            user = await (self._by_token(bearer) if "." in bearer else self._by_key(bearer))
            if not user:
                return None
            quotas = user.requests_per_minute, user.max_waiting_tasks
            recent[bearer] = Account(user.id, user.role == ADMIN, *quotas)
        return recent[bearer]

    def token_for(self, user: Row) -> str:
        claims = {"sub": str(user.id), "exp": time.time() + TOKEN_SECONDS, "pw": self._stamp(user)}
        return jwt.encode(claims, self._signing_key, "HS256")

    def _stamp(self, user: Row) -> str:
        """Ties a token to the password, so that changing the password ends every login."""
        return hmac.digest(self._signing_key, str(user.password).encode(), "sha256")[:8].hex()

    async def _by_token(self, token: str) -> Row | None:
        try:
            claims = jwt.decode(token, self._signing_key, ["HS256"])
        except jwt.InvalidTokenError:
            return None
        rows = await self._mysql.read(LIVING.where(users.c.id == int(claims["sub"])))
        return next((user for user in rows if self._stamp(user) == claims["pw"]), None)

    async def _by_key(self, key: str) -> Row | None:
        holder = LIVING.join(api_keys, api_keys.c.user_id == users.c.id)
        valid = api_keys.c.digest == digest(key), api_keys.c.deleted_at.is_(None)
        return next(iter(await self._mysql.read(holder.where(*valid))), None)
