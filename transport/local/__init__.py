"""What a local broker is made of: the official jars, and a watchdog that cleans up."""
