"""Idempotency keys."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from app.db.idempotency import claim_key
from tests.support.driver import open_context


def test_claim_key_succeeds_once_among_concurrent_callers(tmp_path, database_url):
    db = open_context(tmp_path, database_url).db

    def submit_form(_index):
        with claim_key(db, "form") as is_first:
            return is_first

    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(submit_form, range(6))) == 1


def test_claim_key_releases_key_after_exception(tmp_path):
    db = open_context(tmp_path).db
    with pytest.raises(ValueError, match="rejected"), claim_key(db, "form"):
        raise ValueError("rejected")
    with claim_key(db, "form") as is_first:
        assert is_first
