"""Internal: `serpherd worker check`, which tests a worker against a fake master."""
