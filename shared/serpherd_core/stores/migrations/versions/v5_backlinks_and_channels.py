"""Index leases by engine, and note the engines that a worker lacks.

`migrations/task_rows.py` is this version's change to MongoDB.
"""

from sqlalchemy import JSON, Column

from serpherd_core.stores.migrations.versions.v1_first_tables import index
from serpherd_core.stores.migrations.versions.v3_paces_and_pulling import add

revision = "5"
down_revision = "4"


def upgrade() -> None:
    index("ix_leases_engine", "leases", "engine")
    add("servers", Column("lacks", JSON))
