"""Running trackers when they fall due, and recording what their runs found."""
