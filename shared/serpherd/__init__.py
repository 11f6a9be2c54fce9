"""What the services share: the task lifecycle, the stores, the bus and the API client."""
