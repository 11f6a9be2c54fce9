"""Requests about trackers, and the trackers' settings that they stand for."""

from typing import Annotated, Any, Literal

import msgspec
from fastapi import Query
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, create_model

from serpherd.keywords import distinct
from serpherd_core.domain.tasks.events import Priority
from serpherd_core.domain.tracking.schedules import falls_due, read_schedule, read_timezone
from serpherd_core.runtime.settings import Settings
from serpherd_core.web.problems import invalid
from serpherd_ingest import fields as f
from serpherd_ingest.files.exports import Format
from serpherd_ingest.files.uploads import Encoding
from serpherd_ingest.tasks.schemas import AnchorFields, Device, SearchFields

STATUS_WORDS = {"0": 0, "paused": 0, "1": 1, "active": 1, "enabled": 1}

TrackerFields = dict[str, Any]  # the fields of a tracker that its owner chooses


def _status(value: Any) -> Any:
    return STATUS_WORDS.get(value.strip().lower(), value) if isinstance(value, str) else value


Status = Annotated[Literal[0, 1], BeforeValidator(_status)]


class ScheduleFields(f.Form):
    status: Status = 1
    schedule: Annotated[str, Field(max_length=200), AfterValidator(read_schedule)] = "@daily"
    timezone: Annotated[str, Field(max_length=64), AfterValidator(read_timezone)] = "UTC"
    tags: Annotated[list[f.Tag], Field(max_length=20), f.OneOrMany] = []
    priority: Annotated[Priority, f.AnyCase] = "normal"
    webhook_url: f.Url | None = None

    def schedule_fields(self, settings: Settings) -> TrackerFields:
        f.check_webhook("webhook_url", self.webhook_url, settings)
        if not falls_due(self.schedule, self.timezone):
            raise invalid(("schedule", f"never falls due in {self.timezone}"))
        return self.model_dump() | {"tags": list(dict.fromkeys(self.tags))}


class KeywordForm(ScheduleFields, SearchFields):
    """One tracker for each keyword."""

    domain: f.Site | None = None
    subdomains: bool = True
    alert_places: Annotated[f.Count, Field(ge=1, le=200)] = 1

    def trackers(self, settings: Settings) -> list[TrackerFields]:
        self.queries(settings)  # refuses unknown engines, and too many tasks
        fields = self.schedule_fields(settings)
        fields |= {name: list(dict.fromkeys(fields[name])) for name in ("engines", "devices")}
        return [fields | {"keyword": keyword} for keyword in distinct(fields.pop("keywords"))]


class AnchorForm(ScheduleFields, AnchorFields):
    """One tracker: which links on a site hold a key in their text."""

    def trackers(self, settings: Settings) -> list[TrackerFields]:
        return [self.schedule_fields(settings) | msgspec.structs.asdict(self.query())]


class ImportOptions(f.Form):
    dry_run: bool = False
    header_row: f.Count | None = Field(None, description="Found if left out; 0 if there is none.")
    sheet: f.Name | None = None
    encoding: Encoding | None = Field(None, description="Detected if left out.")


def _optional(form: type[BaseModel], *without: str) -> Any:
    """A model with the form's fields and their checks, in which any field may be left out."""
    fields: dict[str, Any] = {
        field: (info.rebuild_annotation(), None)
        for field, info in form.model_fields.items()
        if field not in without
    }
    return create_model(f"Optional{form.__name__}", __base__=f.Form, **fields)


class KeywordChange(_optional(KeywordForm, "keywords")):  # type: ignore[misc]
    """The fields to change."""


class AnchorChange(_optional(AnchorForm)):  # type: ignore[misc]
    """The fields to change."""


class KeywordDefaults(ImportOptions, _optional(KeywordForm, "keywords")):  # type: ignore[misc]
    geo_location: str | None = Field(None, max_length=100, description="Such as 52.52,13.40")
    engine: list[f.Word] | None = None
    device: list[Device] | None = None


class AnchorDefaults(ImportOptions, _optional(AnchorForm, "domain")):  # type: ignore[misc]
    pass


class Selection(f.Form):
    tag: f.Tag | None = None
    status: Status | None = None
    text: f.Phrase | None = None


class HistoryFilter(f.Form):
    """Which of a keyword's checks to show, and whose ranks: by default its own target's."""

    domain: f.Site | None = None
    subdomains: bool | None = None
    engine: f.Word | None = None
    device: Device | None = None


class Download(f.Form):
    format: Format = "csv"


def query_of(*forms: type[f.Form]) -> Any:
    """The parameters of several forms, as one query string."""
    return Annotated[
        create_model("".join(each.__name__ for each in forms), __base__=forms), Query()
    ]
