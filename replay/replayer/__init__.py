"""Sending a source to a Kafka topic on schedule, and resuming where it stopped."""
