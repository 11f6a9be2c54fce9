"""Gives workers their proxies."""
