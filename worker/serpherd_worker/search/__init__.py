"""Internal: keyword search, and its back ends."""
