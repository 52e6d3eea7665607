"""Outage file types: validation, import prompts and export."""
