"""Chooses task and server, keeps the slot ledger, watches servers' health. Internal."""
