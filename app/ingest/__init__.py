"""Parsing of uploaded files into typed tables, and serialization of tables to files."""
