"""Watching a run: its figures for Prometheus, as a live page, and as a report.

The evaluating thread takes notes and, twice a second, publishes the scores and timings.
Counts, lag and stalls are read when someone asks, so they stay true while a round drags on.
"""
