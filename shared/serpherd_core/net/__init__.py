"""Links, addresses, signatures and outbound HTTP. The worker may import these."""
