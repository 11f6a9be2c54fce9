"""A task's events, its state, and the decisions in its life."""
