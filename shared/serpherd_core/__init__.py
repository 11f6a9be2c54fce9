"""What the five services share. Internal."""
