"""The Setup page's files: their parts, their order, and their questions and errors."""

import gzip
from contextlib import closing
from datetime import UTC, datetime, timedelta
from tempfile import SpooledTemporaryFile

import pytest
import shapely

from app.core.clock import get_current_time, use_fixed_time
from app.db import imports, staged_files
from app.ingest.prompts import ImportOptions
from app.ingest.source import SourceFile
from app.jobs.execution import cancel_job
from app.jobs.queue import JobQueue
from app.services.scheduling import JobScheduler
from app.services.uploads import wrap_stream
from app.tasks.setup import staging
from app.tasks.setup.service import import_files
from app.tasks.setup.staging import FileStatus
from tests.support.best_tracks import ArchiveStorm, format_cma_archive
from tests.support.gis import create_geopackage, create_shapefile_parts
from tests.support.grids import create_storm_grib
from tests.support.web_client import open_api_client, run_job

CELLS = b"cell_id,lon,lat,customers\nA,110.10,20.30,1000\nB,110.11,20.30,1500\n"
TICKETS = b"cell_id,time_off,duration,customers\nA,2014-07-18 09:00,90,400\n"
SITES = b"name,lon,lat\nHospital,110.10,20.30\n"
TRACK = b"time,lon,lat,max_wind_ms\n2024-09-05 08:00,114,19,58\n2024-09-06 20:00,110,20,55\n"
TRANSFORMERS = ({"台区编号": ["T1"], "customers": [80]}, [shapely.Point(110.1, 20.3)])
DISTRICTS = ({"name": ["North"]}, [shapely.box(110, 20, 111, 21)])


class SetupDriver:
    def __init__(self, driver, queue):
        self.context = driver.context
        self.territory = driver.territory
        self.scheduler = JobScheduler(driver.context.db, queue)

    @property
    def files(self):
        files = staging.list_files(self.context, self.territory.id)
        return {file.staged.file_name: file for file in files}

    @property
    def statuses(self):
        return {name: file.status for name, file in self.files.items()}

    def add_files(self, contents):
        sources = [SourceFile(name, content) for name, content in contents.items()]
        staging.add_files(self.context, self.territory, sources)

    def submit_files(self, upload_ids=None):
        return staging.submit_files(self.context, self.scheduler, self.territory.id, upload_ids)

    def import_files(self, upload_ids=None):
        run_job(self.context, self.submit_files(upload_ids).id)


@pytest.fixture
def setup(driver):
    with closing(JobQueue(driver.context.db)) as queue:
        yield SetupDriver(driver, queue)


def test_question_and_error_block_no_other_file(setup, driver):
    bad_sites = SITES.replace(b"20.30", b"north")
    setup.add_files({"log.csv": TICKETS, "bad.csv": bad_sites, "x.bin": b"", "cells.csv": CELLS})
    assert not driver.snapshot.partitions
    setup.import_files()
    assert list(setup.statuses.items()) == [
        ("cells.csv", FileStatus.IMPORTED),
        ("bad.csv", FileStatus.FAILED),
        ("log.csv", FileStatus.NEEDS_ANSWER),
        ("x.bin", FileStatus.UNRECOGNIZED),
    ]
    assert "bad.csv, row 2" in setup.files["bad.csv"].failure.message["en"]
    log = setup.files["log.csv"]
    assert log.failure.choices["min"] == {"en": "Minutes", "zh": "分钟"}

    setup.add_files({"bad.csv": SITES})
    options = ImportOptions(answers={log.failure.code: "min"})
    staging.update_settings(setup.context, log.staged.upload_id, "tickets", options)
    setup.import_files([log.staged.upload_id])
    assert driver.export_stored("tickets")["duration_h"].tolist() == [1.5]
    assert setup.statuses["bad.csv"] is FileStatus.READY


def test_file_that_came_too_early_is_imported_with_the_one_it_needs(setup):
    setup.add_files({"log.csv": TICKETS.replace(b"duration", b"duration_h")})
    setup.import_files()
    assert setup.statuses == {"log.csv": FileStatus.NEEDS_CELLS}
    setup.add_files({"cells.csv": CELLS})
    setup.import_files([setup.files["cells.csv"].staged.upload_id])
    assert set(setup.statuses.values()) == {FileStatus.IMPORTED}


def test_track_archive_waits_for_the_answer_about_the_log(setup):
    archive = format_cma_archive([ArchiveStorm("A", "2014-07-18"), ArchiveStorm("B", "2015-07-18")])
    setup.add_files({"best.txt": archive.encode(), "log.csv": TICKETS, "cells.csv": CELLS})
    setup.import_files()
    assert setup.statuses["best.txt"] is FileStatus.NEEDS_OUTAGES
    upload_id = setup.files["log.csv"].staged.upload_id
    options = ImportOptions(answers={"unit": "h"})
    staging.update_settings(setup.context, upload_id, "tickets", options)
    setup.import_files([upload_id])
    assert setup.files["best.txt"].record.report["subjects"] == ["A"]


def test_shapefile_parts_join_across_drops(setup, driver):
    parts = create_shapefile_parts(*TRANSFORMERS, name="配变")
    setup.add_files({"配变.dbf": parts.pop("配变.dbf")})
    assert "配变.shp" in setup.files["配变.zip"].failure.message["en"]
    setup.add_files(parts)
    assert setup.statuses == {"配变.zip": FileStatus.READY}
    setup.import_files()
    assert driver.export_stored("meters")["lon"].tolist() == [pytest.approx(110.1)]


def test_geopackage_is_imported_once_for_each_layer(setup, driver):
    content = create_geopackage({"districts": DISTRICTS, "transformers": TRANSFORMERS})
    setup.add_files({"gis.gpkg": content})
    setup.add_files({"gis.gpkg": content})
    setup.import_files()
    assert imports.count_imports(setup.context.db, setup.territory.id) == 2
    assert driver.export_stored("cells")["district"].tolist() == ["North"]


def test_grids_are_joined_by_run_and_follow_the_tracks(setup):
    bounds = (109, 19, 111, 21)
    setup.add_files(
        {
            "gfs.00.f003": create_storm_grib(bounds, datetime(2024, 9, 5, 0, tzinfo=UTC), [3]),
            "gfs.06.f003": create_storm_grib(bounds, datetime(2024, 9, 5, 6, tzinfo=UTC), [3]),
            "Yagi.csv": TRACK,
            "cells.csv": CELLS,
        }
    )
    setup.add_files(
        {"gfs.00.f006": create_storm_grib(bounds, datetime(2024, 9, 5, 0, tzinfo=UTC), [6])}
    )
    assert setup.files["gfs.00.zip"].staged.part_names == ["gfs.00.f003", "gfs.00.f006"]
    setup.import_files()
    subjects = {name: file.record.report["subjects"] for name, file in setup.files.items()}
    assert subjects["gfs.00.zip"] == ["Yagi"]
    assert subjects["gfs.06.f003"] == ["Yagi"]


def test_overlapping_and_canceled_jobs_import_each_file_once(setup):
    setup.add_files({"cells.csv": CELLS})
    cancel_job(setup.context.db, setup.submit_files().id)
    assert setup.statuses == {"cells.csv": FileStatus.READY}
    first_job = setup.submit_files()
    assert setup.statuses == {"cells.csv": FileStatus.IMPORTING}
    setup.add_files({"sites.csv": SITES})
    setup.import_files()
    run_job(setup.context, first_job.id)
    assert imports.count_imports(setup.context.db, setup.territory.id) == 2
    assert setup.submit_files() is None


def test_outdated_attempt_leaves_a_corrected_file_unchanged(setup):
    setup.add_files({"log.csv": TICKETS})
    job = setup.submit_files()
    staging.change_file_type(setup.context, setup.files["log.csv"], "outages")
    run_job(setup.context, job.id)
    assert setup.statuses == {"log.csv": FileStatus.READY}


def test_removed_file_is_not_imported_and_others_expire(setup):
    setup.add_files({"cells.csv": CELLS, "sites.csv": SITES})
    job = setup.submit_files()
    staged_files.remove_file(setup.context.db, setup.files["sites.csv"].staged.upload_id)
    run_job(setup.context, job.id)
    imports.undo_import(setup.context.db, setup.territory.id, setup.files["cells.csv"].record.id)
    assert setup.statuses == {"cells.csv": FileStatus.UNDONE}
    assert imports.count_imports(setup.context.db, setup.territory.id) == 1
    with use_fixed_time(get_current_time() + timedelta(days=2)):
        assert setup.statuses == {}


def test_import_files_orders_and_joins_files_and_collects_errors(driver):
    contents = {"sites.csv": SITES, "x.bin": b"", **create_shapefile_parts(*TRANSFORMERS)}
    sources = [SourceFile(name, content) for name, content in contents.items()]
    records, errors = import_files(
        driver.context, driver.territory, "auto", sources, ImportOptions()
    )
    assert [record.file_type for record in records] == ["meters", "sites"]
    assert [error.code for error in errors] == ["empty_file"]


def test_api_detects_the_kind_auto(driver):
    layers = create_geopackage({"districts": DISTRICTS, "transformers": TRANSFORMERS})
    with open_api_client(driver, run_jobs=True) as client:
        report = client.post("/import/auto", files={"file": ("a.csv", CELLS)}).json()
        error = client.post("/import/auto", files={"file": ("a.gpkg", layers)}).json()
    assert (report["kind"], report["rows"]) == ("cells", 2)
    assert "meters, boundaries" in error["message"]


def test_gzip_file_of_a_request_is_recognized_and_imported(setup, driver):
    with SpooledTemporaryFile() as stream:
        stream.write(gzip.compress(CELLS))
        staging.add_files(setup.context, setup.territory, [wrap_stream("cells.csv.gz", stream)])
    setup.import_files()
    assert driver.export_stored("cells")["customers"].tolist() == [1000, 1500]


def test_archive_waits_for_final_counts_that_need_an_answer(setup):
    storms = [ArchiveStorm("Alpha", "2014-07-18"), ArchiveStorm("Beta", "2014-09-16")]
    counts = b"cell_id,Alpha,Beta\nA,400,20\nB,900,0\n"
    archive = format_cma_archive(storms).encode()
    setup.add_files({"cells.csv": CELLS, "counts.csv": counts, "tracks.txt": archive})
    setup.import_files()
    assert setup.statuses["counts.csv"] is FileStatus.NEEDS_ANSWER
    assert setup.statuses["tracks.txt"] is FileStatus.NEEDS_OUTAGES
