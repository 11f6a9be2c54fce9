"""Servers, and the limits on engines."""
