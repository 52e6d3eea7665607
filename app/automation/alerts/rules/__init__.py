"""The alert rules. Each returns the `Findings` of one subject area, and stores nothing."""
