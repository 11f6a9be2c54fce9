"""What the services share: the task lifecycle, the stores, the bus and the API client.

The client loads on first use, since every service and worker imports this package.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from serpherd.client import (
        AccessError,
        ApiError,
        AsyncClient,
        Client,
        InvalidRequestError,
        NotFoundError,
        RateLimitError,
        SerpherdError,
        Submitted,
        UnreachableError,
        WaitTimeoutError,
        Webhook,
        WebhookError,
        verify_webhook,
    )

__all__ = [
    "AccessError",
    "ApiError",
    "AsyncClient",
    "Client",
    "InvalidRequestError",
    "NotFoundError",
    "RateLimitError",
    "SerpherdError",
    "Submitted",
    "UnreachableError",
    "WaitTimeoutError",
    "Webhook",
    "WebhookError",
    "verify_webhook",
]


def __getattr__(name: str) -> object:
    if name in __all__:
        return getattr(import_module("serpherd.client"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
