"""Answering requests for tags over HTTP, from a saved model or one that is being evaluated."""
