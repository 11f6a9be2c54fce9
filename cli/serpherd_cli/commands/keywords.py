"""`serpherd keywords`."""

from typing import TYPE_CHECKING, Annotated

import typer

from serpherd_cli.commands import wiring as w

if TYPE_CHECKING:
    from serpherd.models.tracking import Rank, TrackedKeyword
    from serpherd_cli.commands.session import Session

app = w.group("Track where a site ranks.")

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


@w.subcommand(app, "add")
def add(
    session: "Session",
    keywords: Annotated[list[str], typer.Argument(help="Quote each one that has spaces.")],
    domain: Domain = None,
    engines: w.Engines = None,
    devices: w.Devices = None,
    results: w.Results = None,
    language: w.Language = None,
    country: w.Country = None,
    schedule: w.Cron = None,
    timezone: w.Timezone = None,
    tags: w.Tags = None,
    webhook: w.Webhook = None,
) -> None:
    """Check keywords on a schedule."""
    fields = w.given(domain=domain, engines=w.names(engines), devices=w.names(devices))
    fields |= w.given(result_num=results, language=language, country=country, tags=tags)
    fields |= w.given(schedule=schedule, timezone=timezone, webhook_url=webhook)
    _list(session, session.client.track_keywords(keywords, **fields))


@w.subcommand(app, "import")
def import_file(
    session: "Session",
    file: Annotated[
        typer.FileBinaryRead,
        typer.Argument(help="A list, CSV file or workbook; - is standard input."),
    ],
    domain: Domain = None,
    engines: w.Engines = None,
    devices: w.Devices = None,
    schedule: w.Cron = None,
    timezone: w.Timezone = None,
    tags: w.Tags = None,
    sheet: Annotated[str | None, typer.Option(help="The workbook's sheet to read.")] = None,
    header_row: Annotated[int | None, typer.Option(help="The header's row, from 1.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Change nothing.")] = False,
) -> None:
    """Track the keywords in a file. The options are defaults for its rows."""
    options = w.given(domain=domain, engines=w.names(engines), devices=w.names(devices), tags=tags)
    options |= w.given(schedule=schedule, timezone=timezone, sheet=sheet, header_row=header_row)
    content = file.read()
    with session.busy("Importing"):
        done = session.client.import_keywords(content, dry_run=dry_run, **options)
    session.record(
        done,
        ("Rows", done.rows),
        ("Would add" if dry_run else "Added", done.created),
        ("Tracked already", done.existing),
        ("Ignored columns", done.ignored_columns or None),
    )


@w.subcommand(app, "list")
def list_keywords(
    session: "Session",
    tag: w.Tag = None,
    text: Annotated[str | None, typer.Option(help="Part of the keyword or the site.")] = None,
) -> None:
    """The tracked keywords, with their latest ranks."""
    _list(session, list(session.client.keywords(tag=tag, text=text)))


@w.subcommand(app, "edit")
def edit(
    session: "Session",
    keyword_id: str,
    active: w.Active = None,
    domain: Domain = None,
    engines: w.Engines = None,
    devices: w.Devices = None,
    schedule: w.Cron = None,
    timezone: w.Timezone = None,
    webhook: w.Webhook = None,
) -> None:
    """Pause, resume or change a tracked keyword."""
    fields = w.given(domain=domain, engines=w.names(engines), devices=w.names(devices))
    fields |= w.given(schedule=schedule, timezone=timezone, webhook_url=webhook)
    fields |= w.given(status=None if active is None else int(active))
    _list(session, [session.client.change_keyword(keyword_id, **fields)])


@w.subcommand(app, "run")
def run(
    session: "Session", keyword_id: str, wait: w.Wait = True, timeout: w.Timeout = None
) -> None:
    """Check a tracked keyword now."""
    session.follow(session.client.run_keyword(keyword_id), wait, timeout)


@w.subcommand(app, "history")
def history(
    session: "Session",
    keyword_id: str,
    domain: Annotated[str | None, typer.Option(help="Show this other site's ranks.")] = None,
    limit: w.Limit = 20,
) -> None:
    """Its checks, newest first."""
    from serpherd_cli.commands.tables import status

    session.listing(
        session.client.keyword_history(keyword_id, domain=domain, limit=limit),
        ("Checked", "Engine", "Device", "Status", "#", "Link"),
        lambda c: (c.checked_at, c.engine, c.device, status(c.status), c.position, c.link),
    )


@w.subcommand(app, "competitors")
def competitors(session: "Session", keyword_id: str) -> None:
    """The sites in its latest results."""
    session.listing(
        session.client.competitors(keyword_id),
        ("#", "Site", "Engine", "Device", "Yours"),
        lambda c: (c.position, c.domain, c.engine, c.device, c.is_target),
    )


@w.subcommand(app, "export")
def export(
    session: "Session",
    output: w.Output = None,
    form: w.AsFormat = w.Format.CSV,
    history: Annotated[bool, typer.Option("--history", help="Every check instead.")] = False,
) -> None:
    """The tracked keywords, in a form that `import` reads."""
    options = w.export_format(form, session.as_json)
    options["history"] = history
    session.export(output, lambda file: session.client.export_keywords(file, **options))


@w.subcommand(app, "remove")
def remove(session: "Session", keyword_id: str, yes: w.Yes = False) -> None:
    """Stop tracking a keyword, and delete its history."""
    session.confirm(f"Delete the keyword {keyword_id} and its history?", yes)
    session.client.delete_keyword(keyword_id)
