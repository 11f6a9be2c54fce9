"""The log of webhooks, alerts and channels' messages."""
