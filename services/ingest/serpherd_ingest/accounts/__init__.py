"""Users, their credentials and their quotas."""
