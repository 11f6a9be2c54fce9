"""The periodic jobs: running trackers, settling tasks, the sweep and retention. Internal."""
