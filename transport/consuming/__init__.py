"""A topic as a source of posts, with its partitions merged into one stream."""
