"""Installs Galegrid as users do: from a wheel, outside the checkout."""

import shutil
import subprocess
import sys
import venv
from importlib.metadata import distribution
from pathlib import Path

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet"]


def _build_wheel(output_directory):
    source_directory = output_directory / "source"
    ignore_caches = shutil.ignore_patterns("__pycache__")
    for name in ("app", "static", "migrations"):
        shutil.copytree(ROOT / name, source_directory / name, ignore=ignore_caches)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source_directory)
    subprocess.run(
        [*PIP, "wheel", "--no-deps", "-w", output_directory, source_directory], check=True
    )
    shutil.rmtree(source_directory)
    return next(output_directory.glob("galegrid-*.whl"))


def install_wheel(directory):
    """Install a wheel into a new virtual environment in `directory`, and return its command."""
    wheel_path = _build_wheel(directory)
    venv_directory = directory / "venv"
    venv.create(venv_directory)
    python = venv_directory / "bin" / "python"
    subprocess.run([*PIP, "--python", python, "install", "--no-deps", wheel_path], check=True)
    # Reuse this environment's dependencies. Python does not read the .pth files of a directory
    # that a .pth file adds, so the editable install of the checkout is not importable.
    site_packages = next(venv_directory.glob("lib/*/site-packages"))
    dependency_directory = distribution("dash").locate_file("")
    (site_packages / "dependencies.pth").write_text(str(dependency_directory))
    return [venv_directory / "bin" / "galegrid"]
