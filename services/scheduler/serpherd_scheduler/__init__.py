"""Time: tracked keywords and their history, the pool sweep, retention. Internal."""
