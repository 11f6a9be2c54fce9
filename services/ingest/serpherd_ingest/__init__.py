"""The front door for clients and admins. Internal."""
