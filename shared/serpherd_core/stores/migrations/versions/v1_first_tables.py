"""Make the first tables, or adopt `users` and `servers` that a GORM program made.

MySQL cannot roll back DDL, so each step looks before it acts and the whole can be run again.
"""

from typing import Any

from alembic import op
from sqlalchemy import JSON, Boolean, Column, Integer, String, Text, inspect
from sqlalchemy.dialects.mysql import BIGINT, DATETIME, MEDIUMTEXT, TINYINT, VARCHAR

revision = "1"
down_revision = None

ID = BIGINT(unsigned=True)
MOMENT = DATETIME(fsp=3)
COLLATION = "utf8mb4_0900_as_ci"  # the default one ignores accents


def required(name: str, kind: Any, default: str | None = None) -> Column[Any]:
    return Column(name, kind, nullable=False, server_default=default)


def record() -> list[Column[Any]]:
    times = [Column(name, MOMENT) for name in ("created_at", "updated_at", "deleted_at")]
    return [Column("id", ID, primary_key=True), *times]


def table(name: str, *columns: Column[Any]) -> None:
    inspector = inspect(op.get_bind())
    if not inspector.has_table(name):
        op.create_table(name, *columns, mysql_charset="utf8mb4", mysql_collate=COLLATION)
        return
    op.execute(f"ALTER TABLE {name} CONVERT TO CHARACTER SET utf8mb4 COLLATE {COLLATION}")
    present = {column["name"] for column in inspector.get_columns(name)}
    for column in columns:
        if column.name not in present:
            op.add_column(name, column)


def index(name: str, on: str, *columns: str, unique: bool = False) -> None:
    present = inspect(op.get_bind()).get_indexes(on)
    if not any(i["column_names"] == list(columns) and i["unique"] >= unique for i in present):
        op.create_index(name, on, list(columns), unique=unique)


def upgrade() -> None:
    table(
        "users",
        *record(),
        *(Column(n, String(255)) for n in ("name", "password", "email", "first_name", "last_name")),
        Column("role", TINYINT, server_default="1"),
        required("webhook_secret_version", Integer, "1"),
        Column("old_webhook_secret_until", MOMENT),
        Column("requests_per_minute", Integer),
        Column("max_waiting_tasks", Integer),
        Column("cleared_at", MOMENT),
    )
    table(
        "api_keys",
        *record(),
        required("user_id", ID),
        required("name", String(255)),
        required("prefix", String(16)),
        required("digest", String(64)),
    )
    table(
        "servers",
        *record(),
        Column("name", String(255)),
        Column("ip", String(255)),
        Column("is_active", Boolean, server_default="0"),
        Column("is_priority", Boolean, server_default="0"),
        Column("limit_process", Integer),
        Column("current_process", Integer, server_default="0"),
        Column("secret", Text),
        Column("serves", JSON),
        Column("down_since", MOMENT),
        Column("down_reason", String(255)),
    )
    table(
        "leases",
        Column("id", String(32), primary_key=True),
        required("server_id", ID),
        required("task_id", String(24)),
        required("task_seq", Integer),
        required("identity", String(32)),
        required("granted_at", MOMENT),
        required("review_at", MOMENT),
    )
    table("ledger", Column("id", Integer, primary_key=True), required("counters", MEDIUMTEXT))
    table("engines", Column("name", String(32), primary_key=True), Column("per_minute", Integer))
    table(
        "proxies",
        *record(),
        required("scheme", String(8)),
        required("host", String(255)),
        required("port", Integer),
        required("username", VARCHAR(255, collation="utf8mb4_0900_bin")),
        Column("password", Text),
        required("is_active", Boolean, "1"),
        required("turn", BIGINT, "0"),
    )
    table(
        "proxy_sites",
        Column("proxy_id", ID, primary_key=True),
        Column("site", String(300), primary_key=True),
        *(required(name, BIGINT, "0") for name in ("successes", "captchas", "errors")),
        required("streak", Integer, "0"),
        Column("rest_until", MOMENT),
    )
    adopt_rows()
    for name in ("users", "api_keys", "servers", "proxies"):
        index(f"ix_{name}_deleted_at", name, "deleted_at")
    index("email", "users", "email", unique=True)
    index("digest", "api_keys", "digest", unique=True)
    index("ix_api_keys_user_id", "api_keys", "user_id")
    for column in ("server_id", "identity", "review_at"):
        index(f"ix_leases_{column}", "leases", column)
    index("uq_proxies_address", "proxies", "scheme", "host", "port", "username", unique=True)
    index("ix_proxies_turn", "proxies", "is_active", "turn")
    index("ix_proxy_sites_rest_until", "proxy_sites", "rest_until")
    op.execute("INSERT INTO ledger (id, counters) VALUES (1, '{}') ON DUPLICATE KEY UPDATE id = 1")


def adopt_rows() -> None:
    op.execute(
        "UPDATE servers SET current_process = 0, limit_process = COALESCE(limit_process, 0),"
        " is_active = COALESCE(is_active, 0), is_priority = COALESCE(is_priority, 0)"
    )
    op.execute("UPDATE users SET role = 1 WHERE role IS NULL")
    op.execute(
        "UPDATE users SET email = LEFT(CONCAT('deleted/', id, '/', email), 255)"
        " WHERE deleted_at IS NOT NULL AND email NOT LIKE 'deleted/%'"
    )
