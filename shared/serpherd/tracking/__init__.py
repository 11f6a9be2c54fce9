"""Tracked keywords and anchor checks. All but `store` and `standings` is pure. Internal."""
