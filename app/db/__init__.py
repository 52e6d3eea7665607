"""The database schema and all queries, for both SQLite and PostgreSQL."""
