"""The fields of a tracked keyword, which its own form, an import's and a project's share."""

from typing import Any

from serpherd.models import Project
from serpherd.models.search_options import SearchOptions
from serpherd_console.forms import Form
from serpherd_console.pages.search import search_fields
from serpherd_console.pages.trackers import schedule_fields

USUAL = SearchOptions().model_dump() | dict.fromkeys(
    ("geo_location", "domain", "volume", "webhook_url")
)
USUAL |= {"engines": ["google"], "devices": ["desktop"], "subdomains": True, "alert_places": 1}
USUAL |= {"schedule": "@daily", "timezone": "UTC", "tags": [], "priority": "normal", "status": 1}


def starting_values(project: Project | None) -> dict[str, Any]:
    """What a new keyword would get, to show in its form."""
    if not project:
        return USUAL | {"project_id": None}
    places = {"location": "; ".join(project.locations)} if project.locations else {}
    return USUAL | project.model_dump(exclude_none=True) | places | {"project_id": project.id}


def keyword_fields(form: Form) -> dict[str, Any]:
    own = form.texts("domain", "volume") | form.flags("subdomains") | form.filled("alert_places")
    return search_fields(form) | schedule_fields(form) | own
