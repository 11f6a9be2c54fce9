"""The commands that are clients of the API. They import the client only when run."""
