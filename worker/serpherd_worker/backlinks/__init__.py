"""Backlink checks: one fetch of one page, for the links on it that lead to some targets."""
