"""The rules, as pure functions: no store, clock or network."""
