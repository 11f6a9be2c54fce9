"""Web pages on top of the public API. Internal."""
