"""From an imported file to the trackers' settings: every row is checked before any is stored."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import ValidationError

from serpherd_core.runtime.settings import Settings
from serpherd_core.web.bodies import parse_json
from serpherd_core.web.problems import MOST_ERRORS, ProblemError, cause_of, field_name, invalid
from serpherd_ingest.files.tables import Table
from serpherd_ingest.trackers.kinds import TrackerKind
from serpherd_ingest.trackers.schemas import TrackerFields

SEPARATORS = {
    "engines": r"[\s,;|]",
    "devices": r"[\s,;|]",
    "tags": r"[\n,;|]",
    "anchor_key": r"[\n|]",
}


def validated(
    kind: TrackerKind, fields: Mapping[str, Any], settings: Settings
) -> list[TrackerFields]:
    """The trackers that these fields stand for, checked as if they had been posted."""
    try:
        return kind.form.model_validate(fields).trackers(settings)
    except ValidationError as error:
        causes = ((field_name(("body", *each["loc"])), cause_of(each)) for each in error.errors())
        raise invalid(*causes) from None


def trackers_in(
    table: Table, kind: TrackerKind, defaults: Mapping[str, Any], settings: Settings
) -> Iterator[TrackerFields]:
    """A cell wins over a default. If any row is bad, this ends by raising a 422 that lists them."""
    errors: list[tuple[str, str]] = []
    for row, cells in table.records:
        try:
            if kind.import_columns.key not in cells:
                raise invalid((kind.import_columns.key, "is empty"))
            values = {field: _value(field, text) for field, text in cells.items()}
            yield from validated(kind, {**defaults, **values}, settings)
        except ProblemError as problem:
            for field, cause in problem.errors:
                errors.append((f"row {row}, {field.replace('keywords[0]', 'keyword')}", cause))
            if len(errors) >= MOST_ERRORS:
                break
    if errors:
        raise invalid(*errors)


def _value(field: str, text: str) -> Any:
    """A list is JSON, as an export writes it, or is typed with separators."""
    is_object = field == "geo_location" and text.startswith("{")
    if is_object or (field in SEPARATORS and text.startswith(('["', "[]"))):
        try:
            return parse_json(text.encode())
        except ProblemError as problem:
            raise invalid((field, problem.errors[0][1])) from None
    if field in SEPARATORS:
        return [part.strip() for part in re.split(SEPARATORS[field], text) if part.strip()]
    return text
