"""The proxy pool, as admins see it."""
