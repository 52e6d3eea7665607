"""Feeds: watched directories and SQL queries, whose new data is imported automatically."""
