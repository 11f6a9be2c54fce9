"""One class for each collection or table, with its named queries and their indexes."""


class DuplicateError(Exception):
    """A unique index refused a write, and its transaction was rolled back."""
