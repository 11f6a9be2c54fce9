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
from serpherd_core.stores.projects import ProjectStore
from serpherd_core.stores.standings import StandingStore
from serpherd_core.stores.trackers import TrackerStore
from serpherd_core.web.problems import ProblemError, not_found
from serpherd_ingest.projects.access import Access, Scope
from serpherd_ingest.trackers.editing import Editor, Outcome
from serpherd_ingest.trackers.kinds import TrackerKind
from serpherd_ingest.trackers.schemas import PLACE_FIELDS, TrackerFields


def _view(record: Import) -> models.ImportRecord:
    shown = {k: value for k, value in asdict(record).items() if k not in ("owner", "kind")}
    return models.ImportRecord(**shown)


def _reverted(edits: dict[str, Edit], projects: set[str], tracker: Tracker) -> TrackerFields:
    """A setting that someone has changed since the import stays as it is."""
    edit, now, as_json = edits[tracker.id], flat_fields(tracker), msgspec.json.encode
    newer = {name for name, value in edit.after.items() if as_json(now[name]) != as_json(value)}
    newer |= {*PLACE_FIELDS} if newer & {*PLACE_FIELDS} else set()
    fields = {name: value for name, value in edit.before.items() if name not in newer}
    is_gone = "project_id" in fields and fields["project_id"] not in projects
    return fields | {"project_id": None} if is_gone else fields


@dataclass
class Undoer:
    _trackers: TrackerStore
    _checks: CheckStore
    _standings: StandingStore
    _imports: ImportStore
    _projects: ProjectStore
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
        theirs, outcome, checks = scope.trackers(kind.tracker), Outcome(kind), 0
        await self._check_moves(record, scope)
        created = await self._trackers.remove(theirs._replace(import_id=record.id))
        projects = {each.id for each in await self._projects.owned_by(scope.owner)}
        async for page in self._imports.edits(record.id):
            edits = {edit.tracker: edit for edit in page}
            found = await self._trackers.ids(theirs._replace(ids=list(edits)))
            if record.checks:
                checks += await self._checks.remove_imported(record.id, found)
                await self._standings.rebuild(found)
            else:
                revert = partial(_reverted, edits, projects)
                done = await self._editor.change(kind, scope, found, revert)
                outcome = Outcome(
                    kind, outcome.count + done.count, outcome.refusals + done.refusals
                )
        outcome.require_all("go back")
        await self._imports.remove(record.id)
        return _view(replace(record, created=created, updated=outcome.count, checks=checks))

    async def _check_moves(self, record: Import, scope: Scope) -> None:
        if scope.role != "owner":
            async for page in self._imports.edits(record.id):
                if any("project_id" in edit.before for edit in page):
                    raise ProblemError(
                        403, "It moved trackers here, so only the owner may undo it."
                    )
