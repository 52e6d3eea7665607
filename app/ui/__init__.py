"""Dash components, formatters and map rendering that all pages share."""
