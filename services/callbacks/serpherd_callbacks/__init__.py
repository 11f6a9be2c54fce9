"""The door for workers, and webhooks to clients. Internal."""
