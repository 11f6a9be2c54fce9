"""The task model as pure functions: no store, clock or network. Internal."""
