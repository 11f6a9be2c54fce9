"""The worker library, and the bundled worker built on it."""
