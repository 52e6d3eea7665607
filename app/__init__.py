"""Galegrid: outage and load forecasts for power-grid dispatchers."""
