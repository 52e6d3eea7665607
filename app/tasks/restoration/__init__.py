"""The `restoration` task: customers out by hour, and the time until power is back."""
