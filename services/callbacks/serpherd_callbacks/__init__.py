"""Takes workers' results, gives workers their proxies, and sends webhooks. Internal."""
