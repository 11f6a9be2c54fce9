"""Internal: the crawler, and the anchor-text search that is built on it."""
