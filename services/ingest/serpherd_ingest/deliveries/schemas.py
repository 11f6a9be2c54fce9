"""Requests about the delivery log."""

from typing import Literal

from pydantic import Field

from serpherd_ingest import fields as f
from serpherd_ingest.paging import Paging


class Which(f.Form):
    kind: Literal["task", "alert", "channel"] | None = Field(
        None, description="`alert` is every webhook that is no task's own."
    )
    channel_id: f.Id | None = None


class LogQuery(Paging, Which):
    state: Literal["retrying", "delivered", "failed"] | None = None
