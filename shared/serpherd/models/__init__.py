"""What the API answers, as typed models for the OpenAPI document and the client."""

from serpherd.models.accounts import ApiKey, Login, Me, NewApiKey, User
from serpherd.models.base import FieldError, Model, Page, Problem, Record
from serpherd.models.fleet import Engine, Proxy, ProxyImport, Rest, Server, ServerWithSecret
from serpherd.models.tasks import Batch, Reason, Submission, Task, TaskEvent
from serpherd.models.tracking import (
    AnchorCheck,
    AnchorImport,
    AnchorLink,
    Competitor,
    KeywordImport,
    Rank,
    RankCheck,
    TrackedAnchor,
    TrackedKeyword,
)
from serpherd.models.usage import Counts, DayUsage, EngineUsage, MinuteUsage, Overview

__all__ = [
    "AnchorCheck",
    "AnchorImport",
    "AnchorLink",
    "ApiKey",
    "Batch",
    "Competitor",
    "Counts",
    "DayUsage",
    "Engine",
    "EngineUsage",
    "FieldError",
    "KeywordImport",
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
    "Rank",
    "RankCheck",
    "Reason",
    "Record",
    "Rest",
    "Server",
    "ServerWithSecret",
    "Submission",
    "Task",
    "TaskEvent",
    "TrackedAnchor",
    "TrackedKeyword",
    "User",
]
