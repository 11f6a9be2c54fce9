"""The commands, the embedded stack and the demo. Internal."""
