"""All of Kafka: settings, producing, consuming, marks, and the local broker."""
