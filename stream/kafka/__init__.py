"""The reading side of Kafka: a topic as a source of posts, and topics for output."""
