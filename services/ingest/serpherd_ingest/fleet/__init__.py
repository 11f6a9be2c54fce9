"""Servers, and the engines that they search."""
