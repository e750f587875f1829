"""Datasets, models and seeds from one file: run once each, kept, and set out for a paper."""
