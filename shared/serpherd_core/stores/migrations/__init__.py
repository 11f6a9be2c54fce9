"""Alembic migrations of the MySQL tables. A released one is never edited. Internal."""
