"""How fast each proxy and server may ask each site. Times are in seconds since the epoch."""
