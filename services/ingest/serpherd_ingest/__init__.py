"""The API for clients and admins. Each feature has `routes`, `schemas` and `service`. Internal."""
