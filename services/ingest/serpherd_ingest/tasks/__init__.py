"""Submitting tasks, and following them and their batches."""
