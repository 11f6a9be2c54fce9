"""Imports trackers. Every row is checked before any is stored."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from serpherd.models.tracking import AnchorImport, KeywordImport, TrackerImport
from serpherd_core.domain import ids
from serpherd_core.domain.tracking.trackers import Keyword, Tracker
from serpherd_core.runtime import clock
from serpherd_core.runtime.settings import Settings
from serpherd_core.stores.imports import Edit, Import, ImportStore
from serpherd_core.stores.trackers import TrackerStore, new_id
from serpherd_core.web.problems import invalid
from serpherd_ingest.files.tables import Table, read_table
from serpherd_ingest.imports.cells import NOTHING, RowErrors, fields_in
from serpherd_ingest.imports.headings import COLUMNS
from serpherd_ingest.imports.schemas import ImportOptions
from serpherd_ingest.imports.updates import changes_in, is_about
from serpherd_ingest.projects.access import Access, Scope
from serpherd_ingest.trackers.adding import Adder, Drafts
from serpherd_ingest.trackers.editing import Editor, Edits
from serpherd_ingest.trackers.kinds import TrackerKind
from serpherd_ingest.trackers.listing import Lists
from serpherd_ingest.trackers.schemas import TrackerFields
from serpherd_ingest.trackers.settings import defaults_of, difference_of, layered, validated

SHOWN = 100
READING = asyncio.Semaphore(2)  # files at once, since each can take much memory


@dataclass
class Rows:
    """What the rows of a file ask for: new trackers, and changes to those that they name."""

    drafts: Drafts
    changes: dict[str, TrackerFields] = field(default_factory=dict)
    named: dict[str, int] = field(default_factory=dict)  # the row of each id

    def read(
        self,
        table: Table,
        defaults: TrackerFields,
        stored: Mapping[str, Tracker],
        settings: Settings,
    ) -> None:
        """A cell wins over a default. If any row is bad, this raises a 422 that lists them."""
        kind, errors, unread = self.drafts.kind, RowErrors(), []
        project = defaults_of(self.drafts.scope.project, kind)
        chosen: dict[frozenset[str], frozenset[str]] = {}  # so that the rows share these sets
        for row, cells in table.records:
            with errors.of_row(row):
                if kind.key not in (fields := fields_in(cells)):
                    raise invalid((kind.key, "is empty"))
                if cells.get("volume", "-") not in NOTHING and "volume" not in fields:
                    unread.append(row)
                tracker = stored.get(fields.pop("id", ""))
                if tracker and is_about(kind, tracker, fields):
                    blank = [name for name in table.fields if cells.get(name, "-") in NOTHING]
                    fields |= {name: defaults[name] for name in blank if name in defaults}
                    self._change(row, tracker, changes_in(kind, tracker, fields, blank, settings))
                    continue
                given = layered(defaults, fields)
                names = chosen.setdefault(frozenset(given), frozenset(given))
                for each in validated(kind, layered(project, given), settings):
                    self.drafts.add(each, names, row)
        errors.check()
        if unread:
            count = f"{len(unread):,} rows, from row {unread[0]}"
            table.notes.append(f"The volume is no whole number, and is left out, in {count}.")

    def _change(self, row: int, tracker: Tracker, changes: TrackerFields) -> None:
        if (first := self.named.setdefault(tracker.id, row)) != row:
            raise invalid(("id", f"is also that of row {first}; clear it to add a tracker"))
        if changes:
            self.changes[tracker.id] = changes


@dataclass
class ImportService:
    _settings: Settings
    _trackers: TrackerStore
    _imports: ImportStore
    _lists: Lists
    _adder: Adder
    _editor: Editor

    async def import_file(
        self,
        kind: TrackerKind,
        access: Access,
        scope: Scope,
        content: bytes,
        options: ImportOptions,
    ) -> TrackerImport:
        record = Import(new_id(), scope.owner, kind.name, scope.project_id, clock.now())
        rows = Rows(drafts := Drafts(kind, scope, record.id))
        async with READING:
            table = await asyncio.to_thread(read_table, content, COLUMNS[kind.name], options)
            named = [i for each in table.records if ids.is_id(i := each.cells.get("id", ""))]
            stored = await self._named(kind, scope, named)
            await asyncio.to_thread(rows.read, table, options.defaults(), stored, self._settings)
            plan = await self._adder.plan(drafts, access, options.update)
            changes = plan.changes | rows.changes
            record = replace(record, created=len(plan.new), updated=len(changes))
            if is_stored := not options.dry_run and bool(plan.new or changes):
                await self._imports.save(record)  # first, so that one cut short can be undone
                created = await self._adder.add(drafts, plan)
                note = partial(self._note_edits, kind, record)
                done = await self._editor.change(
                    kind, scope, [*changes], lambda t: changes[t.id], note
                )
                plan.not_applied += done.not_applied(changes)
                await self._imports.save(
                    record := replace(record, created=created, updated=done.count)
                )
        shown = await self._adder.resolve(drafts, SHOWN)
        shown += (await self._named(kind, scope, list(rows.named)[: SHOWN - len(shown)])).values()
        report: Callable[..., TrackerImport] = (
            KeywordImport if kind.tracker is Keyword else AnchorImport
        )
        return report(
            dry_run=options.dry_run,
            import_id=record.id if is_stored else None,
            rows=len(table.records),
            created=record.created,
            existing=len(drafts.wanted) + len(drafts.repeated) + len(rows.named) - record.created,
            updated=record.updated,
            repeated=len(drafts.repeated),
            repeated_rows=drafts.repeated[:SHOWN],
            not_applied=plan.not_applied[:SHOWN],
            not_applied_count=len(plan.not_applied),
            header_row=table.header_row,
            ignored_columns=table.ignored_columns,
            encoding=table.encoding,
            notes=table.notes,
            items=await self._lists.views(shown, scope),
        )

    async def _named(self, kind: TrackerKind, scope: Scope, named: list[str]) -> dict[str, Tracker]:
        found = await self._trackers.page(scope.trackers(kind.tracker)._replace(ids=named), None, 0)
        return {tracker.id: tracker for tracker in found}

    async def _note_edits(self, kind: TrackerKind, record: Import, edits: Edits) -> None:
        noted = [Edit(old.id, *difference_of(old, new, kind)) for old, new in edits]
        await self._imports.add_edits(record, noted)
