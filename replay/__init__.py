"""Files or the generator, to ordered posts, paced, to Kafka."""
