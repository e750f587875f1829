"""Workers that share one evaluation through a Kafka consumer group, and their combined result."""
