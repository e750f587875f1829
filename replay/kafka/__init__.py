"""The sending side of Kafka: a local broker, client settings and the replayer."""
