"""Hands tasks to workers that open every connection themselves."""
