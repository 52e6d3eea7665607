"""A storm's wind and outage rate by location and time, for the load and wind tasks."""
