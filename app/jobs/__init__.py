"""The job queue that passes long-running work from the web process to workers."""
