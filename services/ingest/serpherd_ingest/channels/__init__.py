"""Channels, and the weekly reports that are sent to them."""
