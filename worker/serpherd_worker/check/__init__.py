"""Internal: `serpherd worker check`, which plays the master to a worker."""
