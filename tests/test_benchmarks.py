"""Pytest does not collect the benchmarks, so check that they still import."""

from importlib import import_module
from pathlib import Path

import pytest

from tests.benchmarks import speed

BENCHMARK_DIRECTORY = Path(__file__).with_name("benchmarks")
PEER_SCRIPT_NAMES = {"climada_peer", "gis_peer", "openstef_peer", "xarray_peer"}
"""These run in other Python environments, so their dependencies are not installed."""
MODULE_NAMES = {path.stem for path in BENCHMARK_DIRECTORY.glob("[!_]*.py")} - PEER_SCRIPT_NAMES


@pytest.mark.parametrize("name", sorted(MODULE_NAMES))
def test_benchmark_module_imports(name):
    import_module(f"tests.benchmarks.{name}")


@pytest.mark.parametrize("name", sorted(PEER_SCRIPT_NAMES))
def test_peer_script_compiles(name):
    path = BENCHMARK_DIRECTORY / f"{name}.py"
    compile(path.read_bytes(), path, "exec")


def test_speed_lists_existing_modules():
    assert set(speed.MODULE_NAMES) <= MODULE_NAMES
