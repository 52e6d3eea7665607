"""Staged uploads: their encoding, and the reuse of a preview's plan."""

import io
from datetime import timedelta

import pytest
from sqlalchemy import select

from app.core.clock import get_current_time, use_fixed_time
from app.db import chunks, imports
from app.db.tables import Upload
from app.ingest.prompts import ImportOptions
from app.services import imports as import_service
from app.services.uploads import preview_upload, stage_upload
from tests.support.driver import assert_import_fails, create_driver, open_context

LOAD_CSV = b"series_id,time,load_mw\nA,2024-09-06 08:00,41\nA,2024-09-06 08:15,42\n"


@pytest.fixture
def driver(tmp_path):
    return create_driver(tmp_path)


@pytest.fixture
def parsed_files(monkeypatch):
    """Record the names of the files that an import parses."""
    names = []
    preview_import = import_service.preview_import

    def record_call(context, territory, file_type, source, *arguments):
        names.append(source.name)
        return preview_import(context, territory, file_type, source, *arguments)

    monkeypatch.setattr(import_service, "preview_import", record_call)
    return names


def stage_and_preview(driver):
    upload_id = stage_upload(driver.context, "upload.csv", io.BytesIO(LOAD_CSV))
    file_type = driver.context.get_file_type("load")
    preview_upload(driver.context, driver.territory, file_type, upload_id, ImportOptions())
    return upload_id


def import_in_other_context(driver, upload_id, **options):
    context = open_context(driver.context.settings.home)
    return import_service.import_upload(
        context,
        driver.territory,
        context.get_file_type("load"),
        upload_id,
        ImportOptions(**options),
    )


def test_import_upload_reuses_previewed_plan(driver, parsed_files, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_SIZE", 100)
    db = driver.context.db
    record = import_in_other_context(driver, stage_and_preview(driver))
    assert parsed_files == []
    assert driver.export_stored("load")["load_mw"].tolist() == [41, 42]
    assert b"".join(imports.read_original_file(db, driver.territory.id, record.id)[1]) == LOAD_CSV
    with db.begin_transaction() as session:
        assert session.scalars(select(Upload.id)).all() == []

    imports.undo_import(db, driver.territory.id, record.id)
    assert driver.import_file("load", LOAD_CSV).report == record.report


def test_import_upload_replans_with_other_options(driver):
    import_in_other_context(driver, stage_and_preview(driver), columns={"load_mw": "load_mw:kW"})
    assert driver.export_stored("load")["load_mw"].tolist() == pytest.approx([0.041, 0.042])


def test_import_upload_replans_after_other_import(driver):
    upload_id = stage_and_preview(driver)
    driver.import_file("load", LOAD_CSV)
    assert import_in_other_context(driver, upload_id).report["superseded"] == 2


def test_import_upload_replans_after_undo(driver):
    record = driver.import_file("load", LOAD_CSV)
    upload_id = stage_and_preview(driver)
    imports.undo_import(driver.context.db, driver.territory.id, record.id)
    assert import_in_other_context(driver, upload_id).report["superseded"] == 0


def test_import_upload_replans_after_plan_has_expired(driver, parsed_files):
    upload_id = stage_and_preview(driver)
    with use_fixed_time(get_current_time() + timedelta(hours=1)):
        import_in_other_context(driver, upload_id)
    assert parsed_files == ["upload.csv"]


def test_file_in_foreign_code_page_needs_encoding_option(driver):
    content = "母線,時間,負載(MW)\n臺北,2024-09-06 08:00,41\n".encode("big5")
    assert "--encoding" in str(assert_import_fails(driver, "load", content))
    assert assert_import_fails(driver, "load", content, answers={"encoding": "hex"}).code == (
        "bad_answer"
    )
    driver.import_file("load", content, answers={"encoding": "Big5"})
    assert driver.export_stored("load")["series_id"].tolist() == ["臺北"]
