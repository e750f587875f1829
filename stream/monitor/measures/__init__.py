"""What a monitor works out from the rounds: timings, curves, drift and sizes."""
