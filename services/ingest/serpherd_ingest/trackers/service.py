"""Finding, adding, importing, changing and removing a user's trackers."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from dataclasses import dataclass

from fastapi import Response

from serpherd import models
from serpherd.models.tracking import TrackerImport
from serpherd_core.domain import ids
from serpherd_core.domain.tracking import trackers as t
from serpherd_core.domain.tracking.trackers import Tracker
from serpherd_core.runtime import clock
from serpherd_core.runtime.settings import Settings
from serpherd_core.stores.standings import StandingStore
from serpherd_core.stores.trackers import Draft, TrackerFilter, TrackerStore, draft_of, new_id
from serpherd_core.stores.transactions import Session
from serpherd_core.web.bodies import MIB
from serpherd_core.web.problems import ProblemError
from serpherd_ingest.accounts.credentials import Account
from serpherd_ingest.accounts.quotas import Quotas
from serpherd_ingest.files import exports
from serpherd_ingest.files.tables import Table, read_table
from serpherd_ingest.paging import Paging, page_of
from serpherd_ingest.responses import duplicate_is_409, or_404
from serpherd_ingest.trackers.importing import trackers_in, validated
from serpherd_ingest.trackers.kinds import TrackerKind
from serpherd_ingest.trackers.schemas import AnchorForm, ImportOptions, KeywordForm, TrackerFields
from serpherd_ingest.trackers.views import tracker_view

PREVIEW = 100
TRANSACTION_BYTES = 48 * MIB  # more may not fit in MongoDB's cache
READING = asyncio.Semaphore(2)  # files at once, since each can take much memory


@dataclass
class TrackerService:
    _settings: Settings
    store: TrackerStore
    _standings: StandingStore
    _quotas: Quotas

    async def get(
        self, kind: TrackerKind, owner: int, tracker_id: str, session: Session | None = None
    ) -> Tracker:
        mine = TrackerFilter(kind.tracker, owner)
        found = await self.store.get(mine, tracker_id, session) if ids.is_id(tracker_id) else None
        return or_404(found, f"tracked {kind.name}")

    async def views(self, trackers: Sequence[Tracker]) -> list[models.Model]:
        # An anchor check's standing holds all its links, so few are loaded at once.
        size, views = 20 if trackers and isinstance(trackers[0], t.Anchor) else 1000, []
        for start in range(0, len(trackers), size):
            current = await self._standings.load(some := trackers[start : start + size])
            views += [tracker_view(tracker, current[tracker.id]) for tracker in some]
        return views

    async def page(self, wanted: TrackerFilter, paging: Paging) -> models.Page[models.Model]:
        found = await self.store.page(wanted, paging.cursor, paging.limit + 1)
        trackers, cursor = page_of(found, paging.limit, lambda tracker: tracker.id)
        return models.Page(items=await self.views(trackers), next_cursor=cursor)

    async def create(
        self, kind: TrackerKind, caller: Account, form: KeywordForm | AnchorForm
    ) -> list[models.Model]:
        mine = TrackerFilter(kind.tracker, caller.id)
        drafts = await asyncio.to_thread(lambda: _drafts(mine, form.trackers(self._settings)))
        await self._add(mine, caller, drafts, dry_run=False)
        return await self.views(await self.store.resolve(mine, drafts))

    async def import_file(
        self, kind: TrackerKind, caller: Account, content: bytes, options: ImportOptions
    ) -> TrackerImport:
        mine, columns = TrackerFilter(kind.tracker, caller.id), kind.import_columns
        given = options.model_dump(exclude=set(ImportOptions.model_fields), exclude_none=True)
        defaults = {columns.fields[name]: value for name, value in given.items()}

        def read() -> tuple[Table, list[Draft]]:
            table = read_table(
                content, columns, options.header_row, options.sheet, options.encoding
            )
            return table, _drafts(mine, trackers_in(table, kind, defaults, self._settings))

        async with READING:
            table, drafts = await asyncio.to_thread(read)
            created = await self._add(mine, caller, drafts, options.dry_run)
        report: Callable[..., TrackerImport] = kind.import_report
        return report(
            dry_run=options.dry_run,
            rows=len(table.records),
            created=created,
            existing=len(table.records) - created,
            header_row=table.header_row,
            ignored_columns=table.ignored_columns,
            encoding=table.encoding,
            items=await self.views(await self.store.resolve(mine, drafts[:PREVIEW])),
        )

    async def _add(
        self, mine: TrackerFilter, caller: Account, drafts: Sequence[Draft], dry_run: bool
    ) -> int:
        new = await self.store.untracked(mine, drafts)
        if tasks := sum(draft.tasks for draft in new):
            await self._quotas.check_room(caller, tasks)
        return len(new) if dry_run or not new else await self.store.add(mine, new)

    async def change(self, kind: TrackerKind, tracker: Tracker, changes: TrackerFields) -> Tracker:
        async def write(session: Session) -> tuple[Tracker, Tracker]:
            old, now = await self.get(kind, tracker.owner, tracker.id, session), clock.now()
            fields = t.flat_fields(old)
            chosen = {name: fields[name] for name in kind.settings}
            if changes.get("domain", old.domain) != old.domain:
                chosen.pop("url", None)  # a page of the old site
            [valid] = validated(kind, chosen | changes, self._settings)
            new = t.tracker_from(fields | valid | {"updated_at": now}, kind.tracker)
            await self.store.replace(new := t.rescheduled(old, new, now), session)
            return old, new

        with duplicate_is_409(f"You already track a {kind.name} with these settings."):
            old, new = await self.store.transactions.run(write)
        if new.subject != old.subject:
            await self._standings.rebuild([new.id])
        return new

    def export(self, kind: TrackerKind, wanted: TrackerFilter, form: exports.Format) -> Response:
        async def pages() -> AsyncIterator[exports.Rows]:
            async for trackers in self.store.pages(wanted, 500):
                yield map(t.flat_fields, trackers) if form == "csv" else await self.views(trackers)

        return exports.export(f"{kind.name}s", form, [*kind.settings, "id"], pages())


def _drafts(mine: TrackerFilter, settings: Iterable[TrackerFields]) -> list[Draft]:
    """New trackers, not stored yet. Duplicates are dropped."""
    now, size = clock.now(), 0
    drafts: dict[str, Draft] = {}
    for fields in settings:
        own = {"id": new_id(), "owner": mine.owner, "created_at": now, "updated_at": now}
        own["next_run_at"] = now if fields["status"] == t.ACTIVE else None
        draft = draft_of(t.tracker_from(fields | own, mine.kind))
        size += len(draft.document.raw) if drafts.setdefault(draft.identity, draft) is draft else 0
        if size > TRANSACTION_BYTES:
            limit = f"{TRANSACTION_BYTES // MIB} MiB"
            raise ProblemError(413, f"These trackers take over {limit}. Send fewer at once.")
    return list(drafts.values())
