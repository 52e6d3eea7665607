"""Settings, errors, logging and types that every layer uses."""
