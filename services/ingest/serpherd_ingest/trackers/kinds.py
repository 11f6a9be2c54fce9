"""The table of what differs in the API between tracked keywords and tracked anchor checks."""

from typing import NamedTuple

from serpherd import models
from serpherd.models.tracking import TrackerImport
from serpherd_core.domain.tracking.checks import Match
from serpherd_core.domain.tracking.trackers import Anchor, Keyword, Tracker
from serpherd_ingest.fields import Form
from serpherd_ingest.files.tables import Columns
from serpherd_ingest.trackers import schemas


class TrackerKind(NamedTuple):
    name: str
    tracker: type[Tracker]
    form: type[schemas.KeywordForm | schemas.AnchorForm]
    change_form: type[Form]
    import_options: type[Form]
    history_filters: tuple[type[Form], ...]
    view: type[models.Model]
    check_view: type[models.Model]
    import_report: type[TrackerImport]
    import_columns: Columns
    history_columns: tuple[str, ...]

    @property
    def settings(self) -> list[str]:
        """The fields that an owner chooses, the key first."""
        key = self.import_columns.key
        return [key, *(name for name in self.form.model_fields if name not in (key, f"{key}s"))]


def _columns(key: str, form: type[Form], **headings: str) -> Columns:
    """`headings` gives, for a field, the other names of its column."""
    headings |= {"tags": "tag labels label", "timezone": "time_zone"}
    others = {name: field for field, names in headings.items() for name in names.split()}
    return Columns(key, {name: name for name in (key, *form.model_fields)} | others)


KEYWORDS = TrackerKind(
    *("keyword", Keyword, schemas.KeywordForm, schemas.KeywordChange, schemas.KeywordDefaults),
    *((schemas.HistoryFilter,), models.TrackedKeyword, models.RankCheck, models.KeywordImport),
    import_columns=_columns(
        "keyword",
        schemas.KeywordForm,
        keyword="keywords query queries top_queries search_term search_terms search_query "
        "search_keyword keyword_text keyphrase",
        engines="engine search_engine",
        devices="device",
    ),
    history_columns=(
        *("keyword_id", "keyword", "domain", "checked_at", "engine", "device"),
        *("status", "position", "link", "depth", "task_id"),
    ),
)
ANCHORS = TrackerKind(
    *("anchor", Anchor, schemas.AnchorForm, schemas.AnchorChange, schemas.AnchorDefaults),
    *((), models.TrackedAnchor, models.AnchorCheck, models.AnchorImport),
    import_columns=_columns(
        "domain", schemas.AnchorForm, domain="site", anchor_key="anchor_keys anchor anchor_text"
    ),
    history_columns=(
        *("anchor_id", "domain", "checked_at", "status", "truncated"),
        *(*Match.__struct_fields__, "task_id"),
    ),
)
