"""Rebuilding and checking what the stores hold."""
