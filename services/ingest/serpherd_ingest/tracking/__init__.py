"""The API for tracked keywords and anchor checks."""
