"""A project's report, for its members and for whoever has its public link."""

from datetime import UTC, datetime, timedelta
from typing import Any

from fastapi import APIRouter, Request, Response

from serpherd.models import FilterValues, Project, Report
from serpherd_console import charts
from serpherd_console.api import ApiClient, RefusedError
from serpherd_console.forms import Form
from serpherd_console.rendering import render
from serpherd_console.visits import HexId, User

routes = APIRouter()

FILTERS = ("since", "until", "tag", "location", "country", "engine", "device")
PERIODS = {"7 days": 7, "30 days": 30, "90 days": 90, "year": 365}
ROWS_SHOWN, MORE_ROWS = 10, 200


async def _context(api: ApiClient, request: Request, form: Form, *route: str) -> dict[str, Any]:
    """A filter that is refused is named above the report without filters."""
    wanted = {name: value for name in FILTERS if (value := request.query_params.get(name))}
    limit = MORE_ROWS if "more" in request.query_params else ROWS_SHOWN
    try:
        report = await api.get(Report, *route, "report", limit=limit, **wanted)
    except RefusedError as refusal:
        if refusal.status != 422:
            raise
        form.refusal, wanted = refusal, {}
        report = await api.get(Report, *route, "report", limit=limit)
    today = datetime.now(UTC).date()
    return {
        "report": report,
        "wanted": wanted,
        "periods": {name: str(today - timedelta(days - 1)) for name, days in PERIODS.items()},
        "visibility": charts.trend([(day.date, day.visibility) for day in report.series], "%"),
        "positions": charts.trend([(day.date, day.average_position) for day in report.series]),
    }


@routes.get("/projects/{project_id}")
async def show_report(project_id: HexId, visit: User) -> Response:
    project = await visit.api.get(Project, "projects", project_id)
    values = await visit.api.get(FilterValues, "keywords", "filters", project_id=project_id)
    context = await _context(visit.api, visit.request, visit.form, "projects", project_id)
    return visit.page("projects/report", project=project, values=values, **context)


@routes.get("/shared/{token}")
async def show_shared_report(token: str, request: Request) -> Response:
    api, form = ApiClient(request.app.state.http), Form()
    values = await api.get(FilterValues, "shared", token, "filters")
    context = await _context(api, request, form, "shared", token)
    response = render(request, "projects/report", form=form, project=None, values=values, **context)
    response.headers["X-Robots-Tag"] = "noindex"
    return response
