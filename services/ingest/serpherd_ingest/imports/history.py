"""Imports past ranks as checks. A keyword that is not tracked yet is added."""

import asyncio
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import cast

from msgspec.structs import replace

from serpherd.models import HistoryImport
from serpherd.models.search_options import place_name
from serpherd_core.domain.tasks.queries import fields_of
from serpherd_core.domain.tracking.checks import ImportedRank, RankChecked
from serpherd_core.domain.tracking.trackers import Keyword, identity_of
from serpherd_core.runtime import clock
from serpherd_core.runtime.settings import Settings
from serpherd_core.stores.checks import CheckFilter, CheckStore
from serpherd_core.stores.imports import Edit, Import, ImportStore
from serpherd_core.stores.standings import StandingStore
from serpherd_core.stores.trackers import TrackerStore, new_id
from serpherd_core.web.problems import ProblemError, invalid
from serpherd_ingest.files.tables import Table, read_table
from serpherd_ingest.imports.cells import RowErrors, fields_in
from serpherd_ingest.imports.headings import HISTORY_COLUMNS, KEYWORD_COLUMNS
from serpherd_ingest.imports.matching import Destination, Matcher
from serpherd_ingest.imports.past_ranks import PastRank, PastRanks
from serpherd_ingest.imports.schemas import HistoryOptions
from serpherd_ingest.imports.service import READING
from serpherd_ingest.projects.access import Access, Scope
from serpherd_ingest.trackers.adding import Adder, Drafts
from serpherd_ingest.trackers.kinds import KEYWORDS
from serpherd_ingest.trackers.settings import defaults_of, layered

MOST_RANKS = 200_000
PAGE = 50
OF_TRACKERS = frozenset(KEYWORD_COLUMNS.names)
LEFT_OUT = {
    "failed": "are failed checks",
    "place": "are from a place that their keyword has left",
    "no site": "are of keywords with no site",
}


def _read(table: Table, matcher: Matcher, options: HistoryOptions) -> None:
    """Gives each destination its ranks."""
    reader, errors, count = PastRanks(table, options.day_first, clock.now()), RowErrors(), 0
    known: dict[object, tuple[Destination, tuple[str, str]]] = {}  # rows repeat their keyword
    defaults, left_out = options.defaults(), Counter[str]()
    for row, cells in table.records:
        no_site = "id" in cells and "domain" in table.fields and "domain" not in cells
        marks = {cells.get("outcome"), cells.get("changed_since"), no_site and "no site"}
        if reasons := [why for why in LEFT_OUT if why in marks]:
            left_out[reasons[0]] += 1
            continue
        with errors.of_row(row):
            if "keyword" not in cells:
                raise invalid(("keyword", "is empty"))
            about = {name: text for name, text in cells.items() if name in OF_TRACKERS}
            if (key := tuple(about.items())) not in known:
                known[key] = matcher.match(layered(defaults, fields_in(about)), row)
            destination, series = known[key]
            destination.ranks[series] += (
                ranks := [*reader.of_row(cells, destination.fields["domain"])]
            )
            count += len(ranks)
        if count > MOST_RANKS:
            raise invalid(("file", f"has more than the limit of {MOST_RANKS:,} ranks; split it"))
    errors.check()
    if not count:
        raise invalid(("file", "holds no rank"))
    for each in matcher.destinations.values():
        each.ranks = {series: _best(ranks) for series, ranks in each.ranks.items()}
        count -= sum(map(len, each.ranks.values()))
    if count:
        table.notes.append(f"{count:,} ranks share their keyword and time with a better one.")
    table.notes.extend(
        f"{n:,} rows {LEFT_OUT[why]}, and are left out." for why, n in left_out.items()
    )


def _has_other_depth(keyword: Keyword, ranks: Sequence[PastRank]) -> bool:
    """Against a check of another depth, such ranks would seem to be lost or gained."""
    wanted = keyword.search.result_num
    now = (rank for rank in ranks if not rank.is_earlier)
    return any(r.position > wanted if r.position else 0 < r.depth <= wanted - 10 for r in now)


def _best(ranks: Sequence[PastRank]) -> list[PastRank]:
    """One for each moment, since a file may have a row for each page that ranks."""
    worst_first = sorted(ranks, key=lambda rank: -(rank.position or math.inf))
    return list({rank.at: rank for rank in worst_first}.values())


def _checks(keyword: Keyword, destination: Destination, import_id: str) -> Iterator[RankChecked]:
    """A check's id follows from its series and time, so a repeated import adds nothing."""
    place = place_name(keyword.search.location, fields_of(keyword.search)["geo_location"])
    for (engine, device), ranks in destination.ranks.items():
        own = keyword.search_id(engine, device)
        usual = f"{own}/depth" if _has_other_depth(keyword, ranks) else own
        for at, position, link, depth, is_earlier in ranks:
            name = blake2b(f"{keyword.id} {engine} {device} {at}".encode(), digest_size=8)
            search = f"{own}/earlier" if is_earlier else usual
            about = f"{int(at.timestamp()):08x}{name.hexdigest()}", keyword.id, at, search
            imported = ImportedRank(import_id, destination.fields["domain"], position, link, depth)
            yield RankChecked(*about, engine, device, (), place=place, imported=imported)


@dataclass
class HistoryImporter:
    _settings: Settings
    _trackers: TrackerStore
    _checks: CheckStore
    _standings: StandingStore
    _imports: ImportStore
    _adder: Adder

    async def import_file(
        self, access: Access, scope: Scope, content: bytes, options: HistoryOptions
    ) -> HistoryImport:
        async with READING:
            table = await asyncio.to_thread(read_table, content, HISTORY_COLUMNS, options)
            tracked = await self._trackers.keywords(scope.trackers(Keyword))
            said = {*table.fields, *options.defaults()}
            matcher = Matcher(tracked, defaults_of(scope.project, KEYWORDS), said, self._settings)
            await asyncio.to_thread(_read, table, matcher, options)
            return await self._store(
                access, scope, table, [*matcher.destinations.values()], options.dry_run
            )

    async def _store(
        self, access: Access, scope: Scope, table: Table, found: list[Destination], dry_run: bool
    ) -> HistoryImport:
        times = [rank.at for each in found for ranks in each.ranks.values() for rank in ranks]
        record = Import(new_id(), scope.owner, KEYWORDS.name, scope.project_id, clock.now())
        drafts, new = Drafts(KEYWORDS, scope, record.id), [d for d in found if not d.tracker]
        identities = await asyncio.to_thread(
            lambda: [drafts.add(d.fields, ["project_id"], d.row) for d in new]
        )
        plan = await self._adder.plan(drafts, access, update=False)
        if scope.project and (outside := plan.not_applied):
            cause = f"{len(outside):,} of these keywords are tracked outside this project"
            raise ProblemError(409, f'{cause}, such as "{outside[0].name}". Move them here first.')
        record = replace(record, created=len(plan.new), checks=len(times))
        if not dry_run:
            await self._imports.save(record)  # first, so that one cut short can be undone
            record = replace(record, created=await self._adder.add(drafts, plan))
        made = {identity_of(each): each for each in await self._adder.resolve(drafts)}
        trackers = [(each.tracker, each) for each in found if each.tracker]
        trackers += [(cast(Keyword, made[i]), d) for i, d in zip(identities, new, strict=True)]
        added = 0
        for start in range(0, len(trackers), PAGE):
            added += await self._add(trackers[start : start + PAGE], record, dry_run)
        if is_stored := not dry_run and bool(added or record.created):
            await self._imports.save(replace(record, checks=added))
        elif not dry_run:
            await self._imports.remove(record.id)
        if deep := sum(any(_has_other_depth(k, r) for r in d.ranks.values()) for k, d in trackers):
            table.notes.append(
                f"{deep:,} keywords were ranked to another depth than their `result_num`, so no "
                "change is counted from those ranks to a check."
            )
        return HistoryImport(
            dry_run=dry_run,
            import_id=record.id if is_stored else None,
            rows=len(table.records),
            created=record.created,
            checks=added,
            existing=len(times) - added,
            first_day=min(times).date(),
            last_day=max(times).date(),
            ignored_columns=table.ignored_columns,
            encoding=table.encoding,
            notes=table.notes,
        )

    async def _add(
        self, trackers: Sequence[tuple[Keyword, Destination]], record: Import, dry_run: bool
    ) -> int:
        ids = [keyword.id for keyword, _ in trackers]
        known = await self._checks.moments(CheckFilter(ids))
        checks = (check for pair in trackers for check in _checks(*pair, record.id))
        new = [c for c in checks if (c.tracker, c.engine, c.device, c.checked_at) not in known]
        if not dry_run:
            await self._imports.add_edits(record, [Edit(each) for each in ids])
            await self._checks.add_imported(new)
            await self._standings.rebuild(ids)
        return len(new)
