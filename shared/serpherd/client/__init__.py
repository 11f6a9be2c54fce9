"""The client of the API. Import these names from `serpherd`; the modules here are internal."""

from serpherd.client.clients import AsyncClient, Client
from serpherd.client.errors import (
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
from serpherd.client.tasks import Submitted
from serpherd.client.webhooks import Webhook, verify_webhook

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
