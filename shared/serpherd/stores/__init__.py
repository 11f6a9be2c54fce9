"""MongoDB, MySQL, Redis and RabbitMQ, as the services use them. Internal."""
