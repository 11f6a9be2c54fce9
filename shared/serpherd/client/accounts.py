"""Your own account and, for an admin, other users."""

from typing import Unpack

from serpherd.client.fields import UserFields
from serpherd.client.methods import iteration, operation
from serpherd.client.plans import Plan, Planner, Send, Stream, path
from serpherd.models import ApiKey, DayUsage, Me, NewApiKey, User


class Accounts(Planner):
    @operation
    def me(self) -> Plan[Me]:
        """Your account, with its `webhook_secret`."""
        return self._fetch(Me, Send("GET", "/me"))

    @operation
    def rotate_webhook_secret(self, *, overlap_seconds: int = 86_400) -> Plan[Me]:
        """During the overlap, webhooks are signed with the old secret as well."""
        body = {"overlap_seconds": overlap_seconds}
        return self._fetch(Me, Send("POST", "/me/webhook-secret", json=body))

    @operation
    def usage(self, *, days: int = 31, user_id: int | None = None) -> Plan[list[DayUsage]]:
        """Counts for each day, newest first: your own or, for an admin, another user's."""
        route = "/me/usage" if user_id is None else path("users", user_id, "usage")
        return self._list(DayUsage, Send("GET", route, {"days": days}))

    @iteration
    def api_keys(self) -> Stream[ApiKey]:
        return self._each(ApiKey, "/me/api-keys", None)

    @operation
    def add_api_key(self, name: str = "API key") -> Plan[NewApiKey]:
        """The answer's `key` is shown only this once."""
        return self._fetch(NewApiKey, Send("POST", "/me/api-keys", json={"name": name}))

    @operation
    def revoke_api_key(self, key_id: int) -> Plan[None]:
        return self._do(Send("DELETE", path("me", "api-keys", key_id)))

    @iteration
    def users(self) -> Stream[User]:
        return self._each(User, "/users", None)

    @operation
    def add_user(self, **fields: Unpack[UserFields]) -> Plan[User]:
        """Needs `email` and `password`."""
        return self._fetch(User, Send("POST", "/users", json=fields))

    @operation
    def change_user(self, user_id: int, **fields: Unpack[UserFields]) -> Plan[User]:
        return self._fetch(User, Send("PATCH", path("users", user_id), json=fields))

    @operation
    def delete_user(self, user_id: int) -> Plan[None]:
        return self._do(Send("DELETE", path("users", user_id)))
