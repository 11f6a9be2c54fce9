"""The options that set a tracked keyword's fields, and those that choose keywords."""

from typing import Annotated, Any

import typer

from serpherd_cli.commands import options as o
from serpherd_cli.commands.decorators import with_options

Fields = dict[str, Any]


def _filter(text: str, *flags: str) -> Any:
    return typer.Option(*flags, help=text, rich_help_panel="Filters")


def tracking_fields(
    domain: Annotated[
        str | None, typer.Option(help="The site to rank, with a path if you like.")
    ] = None,
    engines: o.Engines = None,
    devices: o.Devices = None,
    schedule: o.Cron = None,
    timezone: o.Timezone = None,
    tags: o.Tags = None,
    webhook: o.Webhook = None,
    subdomains: Annotated[bool | None, typer.Option(help="Count the site's subdomains.")] = None,
    alert_places: Annotated[int | None, typer.Option(help="The least move to alert on.")] = None,
    priority: o.Urgency = None,
) -> Fields:
    fields = o.given(domain=domain, engines=o.names(engines), devices=o.names(devices), tags=tags)
    fields |= o.given(schedule=schedule, timezone=timezone, webhook_url=webhook)
    fields |= o.given(subdomains=subdomains, alert_places=alert_places)
    return fields | o.given(priority=priority and priority.value)


def report_filters(
    tag: Annotated[str | None, _filter("With this tag.")] = None,
    text: Annotated[str | None, _filter("With this in the keyword.")] = None,
    site: Annotated[str | None, _filter("Ranking this site.")] = None,
    location: Annotated[str | None, _filter("In this place.")] = None,
    country: Annotated[str | None, _filter("In this country.")] = None,
    engine: Annotated[str | None, _filter("On this engine.")] = None,
    device: Annotated[str | None, _filter("On this device.")] = None,
) -> Fields:
    where = o.given(location=location, country=country, engine=engine, device=device)
    return o.given(tag=tag, text=text, site=site) | where


def list_filters(
    project: Annotated[
        str | None, _filter("In the project with this id.", "--project", "-p")
    ] = None,
    active: Annotated[bool | None, _filter("By status.", "--active/--paused")] = None,
    movement: Annotated[str | None, _filter("rose, fell, entered, left or same.")] = None,
    over: Annotated[str | None, _filter("For changes: check, day, week or month.")] = None,
    feature: Annotated[str | None, _filter("With this on the page, such as ai_overview.")] = None,
) -> Fields:
    status = None if active is None else int(active)
    return o.given(project_id=project, status=status, movement=movement, over=over, feature=feature)


with_tracking_options = with_options("tracking", tracking_fields)
with_report_filters = with_options("filters", report_filters)
with_list_filters = with_options("more_filters", list_filters)
