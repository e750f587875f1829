"""Predict, then learn: the queue that posts wait in, and the loops that walk it."""
