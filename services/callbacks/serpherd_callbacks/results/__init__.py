"""Takes workers' results."""
