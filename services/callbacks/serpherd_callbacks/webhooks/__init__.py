"""Sends webhooks to clients."""
