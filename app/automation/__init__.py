"""What runs without a user: feeds, forecasts on arrival, alerts, retention and backups."""
