"""Publishing and receiving events through RabbitMQ."""
