"""Estimates of restoration that a dispatcher publishes, and their review against the counts."""
