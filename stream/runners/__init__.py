"""A runner takes one model through the rounds that the queue plans. Each kind has a file."""
