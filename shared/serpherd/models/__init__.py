"""What the API answers, as typed models for the OpenAPI document and the client."""

from serpherd.models.accounts import ApiKey, Login, Me, NewApiKey, User
from serpherd.models.base import FieldError, Model, Page, Problem, Record
from serpherd.models.fleet import Engine, Proxy, ProxyImport, Rest, Server, ServerWithSecret
from serpherd.models.tasks import Batch, Reason, Submission, Task, TaskEvent
from serpherd.models.usage import Counts, DayUsage, EngineUsage, MinuteUsage, Overview

__all__ = [
    "ApiKey",
    "Batch",
    "Counts",
    "DayUsage",
    "Engine",
    "EngineUsage",
    "FieldError",
    "Login",
    "Me",
    "MinuteUsage",
    "Model",
    "NewApiKey",
    "Overview",
    "Page",
    "Problem",
    "Proxy",
    "ProxyImport",
    "Reason",
    "Record",
    "Rest",
    "Server",
    "ServerWithSecret",
    "Submission",
    "Task",
    "TaskEvent",
    "User",
]
