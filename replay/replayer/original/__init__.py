"""Replaying a file's own rows, for consumers that expect them as they are."""
