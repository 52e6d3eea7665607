"""Alerts: rules that find conditions, their life cycle, and delivery to channels."""
