"""What a process needs to run: settings, logs, the clock and background work."""
