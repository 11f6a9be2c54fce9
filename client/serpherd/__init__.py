"""The client of Serpherd's API. These names and `serpherd.models` are public; the rest is not."""

from serpherd.clients import AsyncClient, Client
from serpherd.errors import (
    AccessError,
    ApiError,
    InvalidRequestError,
    NotFoundError,
    RateLimitError,
    SerpherdError,
    UnreachableError,
    WaitTimeoutError,
    WebhookError,
)
from serpherd.operations.tasks import Submitted
from serpherd.webhooks import Webhook, verify_webhook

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
