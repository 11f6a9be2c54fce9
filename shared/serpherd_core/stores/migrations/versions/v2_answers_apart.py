"""Change no table. Version 2 stores large answers apart in MongoDB, which version 1 cannot read."""

revision = "2"
down_revision = "1"


def upgrade() -> None:
    pass
