"""The speed benchmark: Serpherd, a Celery pipeline and a bare relay, under the same load."""
