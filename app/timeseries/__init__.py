"""Time series utilities: day arrays, calendar and weather features, and data quality flags.

A *day number* counts days since 1970-01-01 in the territory's local time. A *slot* is one time step
within a day, and a *day array* has shape (days, slots).
"""
