"""From recommendations to figures."""
