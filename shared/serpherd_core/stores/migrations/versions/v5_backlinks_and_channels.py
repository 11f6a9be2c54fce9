"""Index leases by engine. `migrations/task_rows.py` is this version's change to MongoDB."""

from alembic import op
from sqlalchemy import inspect

revision = "5"
down_revision = "4"


def upgrade() -> None:
    if "ix_leases_engine" not in {
        each["name"] for each in inspect(op.get_bind()).get_indexes("leases")
    }:
        op.create_index("ix_leases_engine", "leases", ["engine"])
