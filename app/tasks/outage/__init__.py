"""Typhoon outage forecasts: the number of customers that lose power in each cell."""
