"""The papers' figures for any dataset: the data as tables, and plots of those tables."""
