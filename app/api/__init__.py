"""The REST API routes that are common to all tasks. Each task's `api.py` has the others."""
