"""Benchmarks, each run as `python -m tests.benchmarks.<name>`. See docs/benchmarks.md."""
