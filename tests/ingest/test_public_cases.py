"""Imports of the public cases: small files in the shapes that other systems export."""

import pytest

from tests.ingest.public_cases import EXPECTATIONS, ServiceInterface, check_case, read_cases
from tests.support.driver import open_context


@pytest.fixture(scope="module")
def cases(public_data):
    directory = public_data.parent / "cases"
    if not directory.is_dir():
        pytest.skip(f"{directory} does not exist: the import cases belong beside the public data")
    return read_cases(directory)


@pytest.fixture(scope="module")
def interface(tmp_path_factory):
    return ServiceInterface(open_context(tmp_path_factory.mktemp("cases") / "home"))


def test_every_case_has_an_expectation(cases):
    assert set(cases) == set(EXPECTATIONS)


@pytest.mark.parametrize("file_name", EXPECTATIONS)
def test_import_gives_expected_result(cases, interface, file_name):
    check_case(interface, cases[file_name])
