"""Measurements of Serpherd on the real stack. Internal."""
