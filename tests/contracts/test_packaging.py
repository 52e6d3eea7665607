"""The wheel's explicit package list, and the offline installer."""

import os
import shutil
import subprocess
import tomllib
import venv
from importlib.metadata import distribution
from pathlib import Path
from zipfile import ZipFile

import pytest

ROOT = Path(__file__).parents[2]


def test_package_list_matches_source_tree():
    """A package that is missing from the list works only in a checkout."""
    config = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    packages = set(config["package-dir"])
    for root_package, directory_name in config["package-dir"].items():
        directory = ROOT / directory_name
        for module_path in directory.rglob("*.py"):
            packages.add(".".join([root_package, *module_path.parent.relative_to(directory).parts]))
    assert sorted(config["packages"]) == sorted(packages)


def write_empty_wheel(output_directory, version):
    output_directory.mkdir(exist_ok=True)
    members = {
        "METADATA": f"Metadata-Version: 2.1\nName: galegrid\nVersion: {version}\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    with ZipFile(output_directory / f"galegrid-{version}-py3-none-any.whl", "w") as wheel:
        for name, content in members.items():
            wheel.writestr(f"galegrid-{version}.dist-info/{name}", content)


@pytest.mark.slow
def test_installer_selects_newest_wheel_of_bundle_extracted_over_older_one(tmp_path):
    script_path = shutil.copy(ROOT / "packaging/install.sh", tmp_path)
    write_empty_wheel(tmp_path / "wheels", "0.9.0")
    write_empty_wheel(tmp_path / "wheels", "0.10.0")
    write_empty_wheel(tmp_path / "host_wheels", "9.0.0")
    # Installing pip takes seconds, so `true` replaces the script's `python -m venv`.
    venv.create(tmp_path / "venv", symlinks=True)
    (site_packages,) = tmp_path.glob("venv/lib/*/site-packages")
    (site_packages / "pip").symlink_to(distribution("pip").locate_file("pip"))
    variables = {"PYTHON": "true", "PIP_FIND_LINKS": str(tmp_path / "host_wheels")}

    subprocess.run([script_path, tmp_path / "venv"], env=os.environ | variables, check=True)
    assert [path.name for path in site_packages.glob("galegrid*")] == ["galegrid-0.10.0.dist-info"]
