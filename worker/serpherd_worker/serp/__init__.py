"""Internal: readers of result pages. Each is a pure function from text to a `ResultPage`."""
