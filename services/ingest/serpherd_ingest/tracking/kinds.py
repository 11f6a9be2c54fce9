"""What differs between tracked keywords and tracked anchor checks, as the API sees them."""

from dataclasses import dataclass

from serpherd.stores.mongo import Collection, Mongo
from serpherd.tracking.trackers import Anchor, Keyword, Tracker
from serpherd_ingest.tracking.schemas import AnchorForm, KeywordForm
from serpherd_ingest.tracking.tables import Columns


@dataclass(frozen=True)
class Kind:
    name: str
    tracker: type[Tracker]
    form: type[KeywordForm | AnchorForm]
    columns: Columns  # of an import

    def collection(self, mongo: Mongo) -> Collection:
        return mongo.keywords if self.tracker is Keyword else mongo.anchors

    @property
    def settings(self) -> list[str]:
        """The fields that an owner chooses, the key first."""
        key = self.columns.key
        return [key, *(name for name in self.form.model_fields if name not in (key, f"{key}s"))]


def _columns(key: str, form: type[KeywordForm | AnchorForm], **headings: str) -> Columns:
    """`headings` gives, for a field, the other names of its column."""
    headings |= {"tags": "tag labels label", "timezone": "time_zone"}
    others = {name: field for field, names in headings.items() for name in names.split()}
    return Columns(key, {name: name for name in (key, *form.model_fields)} | others)


KEYWORDS = Kind(
    "keyword",
    Keyword,
    KeywordForm,
    _columns(
        "keyword",
        KeywordForm,
        keyword="keywords query queries top_queries search_term search_terms search_query "
        "search_keyword keyword_text keyphrase",
        engines="engine search_engine",
        devices="device",
    ),
)
ANCHORS = Kind(
    "anchor",
    Anchor,
    AnchorForm,
    _columns("domain", AnchorForm, domain="site", anchor_key="anchor_keys anchor anchor_text"),
)
