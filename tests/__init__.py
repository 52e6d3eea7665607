"""Tests and benchmarks. The packages mirror `app`."""

from app.core.runtime import configure_runtime

configure_runtime()
