"""Answers tasks from Redis, and lets identical tasks share one scrape. Internal."""
