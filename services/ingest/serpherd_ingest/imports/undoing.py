"""Takes back what an import did."""

from dataclasses import dataclass
from functools import partial

import msgspec
from msgspec.structs import asdict, replace

from serpherd import models
from serpherd_core.domain import ids
from serpherd_core.domain.tracking.trackers import Tracker, flat_fields
from serpherd_core.stores.checks import CheckStore
from serpherd_core.stores.imports import Edit, Import, ImportStore
from serpherd_core.stores.standings import StandingStore
from serpherd_core.stores.trackers import TrackerStore
from serpherd_core.web.problems import not_found
from serpherd_ingest.projects.access import Access, Scope
from serpherd_ingest.trackers.editing import Editor
from serpherd_ingest.trackers.kinds import TrackerKind
from serpherd_ingest.trackers.schemas import PLACE_FIELDS, TrackerFields


def _view(record: Import) -> models.ImportRecord:
    shown = {k: value for k, value in asdict(record).items() if k not in ("owner", "kind")}
    return models.ImportRecord(**shown)


def _reverted(edits: dict[str, Edit], tracker: Tracker) -> TrackerFields:
    """A setting that someone has changed since the import stays as it is."""
    edit, now, as_json = edits[tracker.id], flat_fields(tracker), msgspec.json.encode
    newer = {name for name, value in edit.after.items() if as_json(now[name]) != as_json(value)}
    newer |= {*PLACE_FIELDS} if newer & {*PLACE_FIELDS} else set()
    return {name: value for name, value in edit.before.items() if name not in newer}


@dataclass
class Undoer:
    _trackers: TrackerStore
    _checks: CheckStore
    _standings: StandingStore
    _imports: ImportStore
    _editor: Editor

    async def latest(self, kind: TrackerKind, scope: Scope) -> list[models.ImportRecord]:
        return list(
            map(_view, await self._imports.latest(scope.owner, kind.name, scope.project_id))
        )

    async def undo(self, kind: TrackerKind, access: Access, import_id: str) -> models.ImportRecord:
        """Gives the numbers that were taken back. One that is cut short can be sent again."""
        record = await self._imports.get(import_id) if ids.is_id(import_id) else None
        if not record or record.kind != kind.name:
            raise not_found("import")
        scope = await access.scope_of(record.owner, record.project_id, "import")
        theirs = scope.trackers(kind.tracker)
        created = await self._trackers.remove(theirs._replace(import_id=record.id))
        updated = checks = 0
        async for page in self._imports.edits(record.id):
            edits = {edit.tracker: edit for edit in page}
            found = await self._trackers.ids(theirs._replace(ids=list(edits)))
            if record.checks:
                checks += await self._checks.remove_imported(record.id, found)
                await self._standings.rebuild(found)
            else:
                revert = partial(_reverted, edits)
                updated += (await self._editor.change(kind, scope, found, revert)).count
        await self._imports.remove(record.id)
        return _view(replace(record, created=created, updated=updated, checks=checks))
