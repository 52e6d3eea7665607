"""Importers of the `load`, `peaks`, `buses` and `weather` file types."""
