"""The Dash application, and the pages that are common to all tasks."""
