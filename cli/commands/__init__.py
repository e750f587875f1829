"""A file for each command, which it defines as `command`."""
