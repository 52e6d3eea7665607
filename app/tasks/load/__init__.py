"""The `peak` task (daily bus peaks) and the `load` task (load curves)."""
