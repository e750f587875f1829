"""Watching a run: its figures for Prometheus, as a live page, and as a report.

The evaluating thread takes notes and, a few times a second, publishes a finished `Snapshot`.
Everything that others see is made from that, on their own threads.
"""
