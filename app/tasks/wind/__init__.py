"""The `wind` task: power forecasts for wind farms and turbines, up to 72 hours ahead."""
