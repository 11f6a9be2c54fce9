"""`serpherd keywords`."""

from typing import TYPE_CHECKING, Annotated

import typer

from serpherd_cli.commands import options as o
from serpherd_cli.commands.decorators import group, subcommand
from serpherd_cli.commands.search_options import Fields, with_search_options

if TYPE_CHECKING:
    from serpherd.models.tracking import Rank, TrackedKeyword
    from serpherd_cli.commands.session import Session

app = group("Track where a site ranks.")

Domain = Annotated[str | None, typer.Option(help="The site to rank, with a path if you like.")]


def _rank(rank: "Rank") -> str:
    moved = f" ({rank.change:+})" if rank.change else ""
    return f"{rank.engine} {rank.device}: {rank.position or rank.status}{moved}"


def _list(session: "Session", found: "list[TrackedKeyword]") -> None:
    from serpherd_cli.commands.tables import status

    session.listing(
        found,
        ("Id", "Keyword", "Site", "Ranks", "Next run"),
        lambda k: (
            *(k.id, k.keyword, k.domain, [_rank(rank) for rank in k.ranks] or None),
            k.next_run_at or status("paused"),
        ),
        "No keywords are tracked. Start with `serpherd keywords add`.",
    )


@subcommand(app, "add")
@with_search_options
def add(
    session: "Session",
    search: Fields,
    keywords: Annotated[list[str], typer.Argument(help="Quote each one that has spaces.")],
    domain: Domain = None,
    engines: o.Engines = None,
    devices: o.Devices = None,
    schedule: o.Cron = None,
    timezone: o.Timezone = None,
    tags: o.Tags = None,
    webhook: o.Webhook = None,
) -> None:
    """Check keywords on a schedule."""
    fields = o.given(domain=domain, engines=o.names(engines), devices=o.names(devices))
    fields |= search | o.given(schedule=schedule, timezone=timezone, tags=tags, webhook_url=webhook)
    _list(session, session.client.track_keywords(keywords, **fields))


@subcommand(app, "import")
@with_search_options
def import_file(
    session: "Session",
    search: Fields,
    file: Annotated[
        typer.FileBinaryRead,
        typer.Argument(help="A list, CSV file or workbook; - is standard input."),
    ],
    domain: Domain = None,
    engines: o.Engines = None,
    devices: o.Devices = None,
    schedule: o.Cron = None,
    timezone: o.Timezone = None,
    tags: o.Tags = None,
    sheet: Annotated[str | None, typer.Option(help="The workbook's sheet to read.")] = None,
    header_row: Annotated[int | None, typer.Option(help="The header's row, from 1.")] = None,
    encoding: o.Encoding = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Change nothing.")] = False,
) -> None:
    """Track the keywords in a file. The options are defaults for its rows."""
    options = o.given(domain=domain, engines=o.names(engines), devices=o.names(devices), tags=tags)
    options |= o.given(schedule=schedule, timezone=timezone, sheet=sheet, header_row=header_row)
    options |= search | o.given(encoding=encoding)
    content = file.read()
    with session.busy("Importing"):
        done = session.client.import_keywords(content, dry_run=dry_run, **options)
    session.record(
        done,
        ("Rows", done.rows),
        ("Would add" if dry_run else "Added", done.created),
        ("Tracked already", done.existing),
        ("Ignored columns", done.ignored_columns or None),
        ("Encoding", done.encoding),
    )


@subcommand(app, "list")
def list_keywords(
    session: "Session",
    tag: o.Tag = None,
    text: Annotated[str | None, typer.Option(help="Part of the keyword or the site.")] = None,
) -> None:
    """The tracked keywords, with their latest ranks."""
    _list(session, list(session.client.keywords(tag=tag, text=text)))


@subcommand(app, "edit")
@with_search_options
def edit(
    session: "Session",
    search: Fields,
    keyword_id: str,
    active: o.Active = None,
    domain: Domain = None,
    engines: o.Engines = None,
    devices: o.Devices = None,
    schedule: o.Cron = None,
    timezone: o.Timezone = None,
    webhook: o.Webhook = None,
) -> None:
    """Pause, resume or change a tracked keyword."""
    fields = o.given(domain=domain, engines=o.names(engines), devices=o.names(devices))
    fields |= o.given(schedule=schedule, timezone=timezone, webhook_url=webhook)
    fields |= search | o.given(status=None if active is None else int(active))
    _list(session, [session.client.change_keyword(keyword_id, **fields)])


@subcommand(app, "run")
def run(
    session: "Session", keyword_id: str, wait: o.Wait = True, timeout: o.Timeout = None
) -> None:
    """Check a tracked keyword now."""
    session.follow(session.client.run_keyword(keyword_id), wait, timeout)


@subcommand(app, "history")
def history(
    session: "Session",
    keyword_id: str,
    domain: Annotated[str | None, typer.Option(help="Show this other site's ranks.")] = None,
    limit: o.Limit = 20,
) -> None:
    """Its checks, newest first."""
    from serpherd_cli.commands.tables import status

    session.listing(
        session.client.keyword_history(keyword_id, domain=domain, limit=limit),
        ("Checked", "Engine", "Device", "Status", "#", "Link"),
        lambda c: (c.checked_at, c.engine, c.device, status(c.status), c.position, c.link),
    )


@subcommand(app, "competitors")
def competitors(session: "Session", keyword_id: str) -> None:
    """The sites in its latest results."""
    session.listing(
        session.client.competitors(keyword_id),
        ("#", "Site", "Engine", "Device", "Yours"),
        lambda c: (c.position, c.domain, c.engine, c.device, c.is_target),
    )


@subcommand(app, "export")
def export(
    session: "Session",
    output: o.Output = None,
    form: o.AsFormat = o.Format.CSV,
    history: Annotated[bool, typer.Option("--history", help="Every check instead.")] = False,
) -> None:
    """The tracked keywords, in a form that `import` reads."""
    options = o.export_format(form, session.as_json)
    options["history"] = history
    session.export(output, lambda file: session.client.export_keywords(file, **options))


@subcommand(app, "remove")
def remove(session: "Session", keyword_id: str, yes: o.Yes = False) -> None:
    """Stop tracking a keyword, and delete its history."""
    session.confirm(f"Delete the keyword {keyword_id} and its history?", yes)
    session.client.delete_keyword(keyword_id)
