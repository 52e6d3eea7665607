"""The `galegrid` command. Commands import their services late, so that `--help` starts quickly."""
