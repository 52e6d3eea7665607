"""Directory feeds, on a real directory."""

import os
import sys
from datetime import timedelta

import pytest

from app.automation.feeds import directory_source, files, importer, service
from app.automation.feeds.directory_scanner import RECENT_FILE_COUNT, DirectoryScanner
from app.automation.feeds.schemas import FileRetry
from app.core.clock import get_current_time, use_fixed_time
from app.core.errors import AppError
from app.core.parameters import ImportParameters
from app.db import audit, feed_files, imports
from app.jobs.execution import MAX_ATTEMPTS
from tests.automation.feeds.helpers import AMBIGUOUS_DATES, HEADER, FeedDriver, build_readings
from tests.support.driver import create_driver, make_small_territory


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "drop").mkdir()
    return tmp_path / "drop"


@pytest.fixture
def feed(driver, directory):
    return FeedDriver(driver, directory=str(directory))


def test_files_are_imported_once_in_order_with_feed_options(tmp_path, directory, database_url):
    driver = create_driver(tmp_path / "home", url=database_url)
    options = ImportParameters(column=["load_mw=load_mw:kW"])
    feed = FeedDriver(driver, directory=str(directory), options=options)
    for name, hour, value in [("b.csv", 1, 1000), ("a.csv", 2, 2000)]:
        (directory / name).write_text(build_readings(hour, value))
        os.utime(directory / name, (hour, hour))
    ignored_names = ["~$x.xlsx", ".~lock.a.csv#", "c.csv.part", "d.TMP", "Thumbs.db"]
    for name in ignored_names:
        (directory / name).write_text(build_readings(3))
    (directory / "archive").mkdir()
    (directory / "link.csv").symlink_to(directory / "d.TMP")
    feed.receive_files()
    assert feed.list_imported_names() == ["b.csv", "a.csv"]
    assert feed.list_loads() == [1] * 4 + [2] * 4

    feed.restart()
    assert not feed.advance_clock()
    assert not feed.advance_clock(60)
    (directory / "copy.csv").write_bytes((directory / "a.csv").read_bytes())
    (directory / "b.csv").touch()
    (directory / "header.csv").write_text(HEADER)
    feed.receive_files()
    assert feed.list_statuses()[2:] == [("copy.csv", "duplicate"), ("header.csv", "empty")]

    service.remove_feed(feed.context, "SCADA")
    feed = FeedDriver(driver, directory=str(directory), options=options)
    feed.receive_files()
    assert feed.list_imported_names() == ["b.csv", "a.csv"]
    assert len(list(directory.iterdir())) == len(ignored_names) + 6


def test_overwritten_file_is_imported_again_even_with_earlier_content(feed, directory):
    path = directory / "latest.csv"
    for value in (11, 12, 11):
        path.write_text(build_readings(1, value))
        os.utime(path, (0, 0))
        feed.receive_files()
        assert feed.list_loads() == [value] * 4


def test_incomplete_file_is_not_read_and_blocks_no_other(feed, directory):
    content = build_readings(1, 25)
    path = directory / "slow.csv"
    path.write_text(content[:-30])
    (directory / "whole.csv").write_text(build_readings(2, 25))
    feed.receive_files(30)
    assert feed.list_imported_names() == ["whole.csv"]
    path.write_text(content[:-2])
    feed.receive_files()
    assert feed.list_imported_names() == ["whole.csv"]
    path.write_text(content[:-1])
    feed.receive_files(10)
    assert feed.list_loads() == [25] * 8


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_file_that_is_open_for_writing_is_not_read(feed, directory):
    with (directory / "a.csv").open("w") as stream:
        stream.write(build_readings(1))
        stream.flush()
        feed.receive_files(120)
        assert feed.list_files() == []
    feed.advance_clock(1)
    assert feed.list_imported_names() == ["a.csv"]


def test_file_that_changes_during_the_read_is_read_again(feed, directory, monkeypatch):
    path = directory / "a.csv"
    path.write_text(build_readings(1, 1))
    read_blocks = directory_source._read_blocks

    def read_during_overwrite(*arguments):
        for block in read_blocks(*arguments):
            yield block
            os.utime(path, (0, 0))

    with monkeypatch.context() as patch:
        patch.setattr(directory_source, "_read_blocks", read_during_overwrite)
        feed.receive_files()
    assert feed.list_files() == []
    feed.receive_files()
    assert feed.list_imported_names() == ["a.csv"]


def test_bad_file_is_held_until_it_is_corrected_or_dismissed(feed, directory):
    (directory / "1.csv").write_text(build_readings(1) + "A,never,5\n")
    (directory / os.fsdecode(b"2\xb8\xba.pdf")).write_bytes(b"%PDF\0\1\2\3")
    (directory / "3.csv").write_text(build_readings(3))
    feed.receive_files()
    bad_row, bad_format, good = feed.list_files()
    assert "1.csv, row 6" in bad_row.message
    assert bad_format.status == "held"
    assert good.status == "imported"
    assert feed.read_health().held_count == 2
    assert b"".join(files.read_file(feed.context, bad_format.file_id)[1]) == b"%PDF\0\1\2\3"

    files.dismiss_file(feed.context, bad_format.file_id)
    (directory / "1.csv").write_text(build_readings(1))
    feed.receive_files()
    statuses = [file.status for file in feed.list_files()]
    assert statuses == ["replaced", "dismissed", "imported", "imported"]
    feed_files.delete_closed_content(feed.context.db, get_current_time() + timedelta(days=1))
    with pytest.raises(AppError, match="no copy"):
        files.read_file(feed.context, bad_format.file_id)


def test_answer_applies_to_held_and_later_files(feed, directory):
    (directory / "1.csv").write_text(AMBIGUOUS_DATES)
    (directory / "2.csv").write_text(AMBIGUOUS_DATES.replace("A,", "B,"))
    feed.receive_files()
    question = feed.list_files()[0]
    assert question.code == "dates"
    (directory / "1.csv").unlink()
    with pytest.raises(AppError, match="one of"):
        files.retry_file(feed.context, question.file_id, FileRetry(answer="soon"))
    files.retry_file(feed.context, question.file_id, FileRetry(answer="dmy", applies_to_all=True))
    assert audit.list_entries(feed.context.db, 1)[0].detail == "scada 1.csv +1 dates=dmy"
    with pytest.raises(AppError, match="no longer held"):
        files.retry_file(feed.context, question.file_id, FileRetry(answer="mdy"))
    other_headers = AMBIGUOUS_DATES.replace("series_id", "bus").replace("A,", "C,")
    (directory / "3.csv").write_text(other_headers)
    feed.receive_files()
    stored = feed.driver.export_stored("load")
    assert set(stored["series_id"]) == {"A", "B", "C"}
    assert set(stored["time"].astype(str).str[:10]) == {"2024-04-03"}


def test_undone_file_is_imported_again_only_on_request_and_after_confirmation(feed, directory):
    for name, value in [("1.csv", 11), ("2.csv", 12)]:
        (directory / name).write_text(build_readings(1, value))
    feed.receive_files()
    file = feed.list_files()[0]
    imports.undo_import(feed.context.db, feed.driver.territory.id, file.import_id)
    feed.restart()
    feed.receive_files()
    assert feed.list_statuses() == [("1.csv", "undone"), ("2.csv", "imported")]
    files.retry_file(feed.context, file.file_id, FileRetry())
    feed.advance_clock()
    assert feed.list_files()[0].code == "outdated"
    assert feed.list_loads() == [12] * 4
    files.retry_file(feed.context, file.file_id, FileRetry(answer="yes"))
    feed.advance_clock()
    assert feed.list_loads() == [11] * 4


def test_held_files_are_imported_once_their_cells_are(driver, directory):
    feed = FeedDriver(driver, file_type="storm", directory=str(directory))
    simulation = make_small_territory()
    for name in ("Alpha", "Beta"):
        weather = simulation.generate_weather("Yagi").assign(storm=name)
        weather.to_csv(directory / f"{name}.csv", index=False)
    feed.receive_files()
    feed.advance_clock(1)
    assert feed.read_health().held_count == 2
    assert not feed.advance_clock(1)
    driver.import_file("cells", simulation.cells)
    feed.advance_clock(1)
    assert feed.list_imported_names() == ["file.csv", "Alpha.csv", "Beta.csv"]


def test_file_that_kills_the_worker_is_held(feed, directory, monkeypatch):
    def exit_process(*_arguments, **_options):
        raise SystemExit

    monkeypatch.setattr(importer, "import_file", exit_process)
    (directory / "a.csv").write_text(build_readings(1))
    feed.advance_clock()
    for _ in range(MAX_ATTEMPTS):
        with pytest.raises(SystemExit):
            feed.advance_clock(3)
    feed.advance_clock()
    assert feed.list_files()[0].code == "interrupted"


def test_missing_directory_is_reported_until_it_returns(feed, directory, tmp_path):
    (directory / "a.csv").write_text(build_readings(1))
    feed.receive_files()
    directory.rename(tmp_path / "unmounted")
    assert feed.advance_clock(1)
    assert feed.read_health().error == "The directory cannot be read: No such file or directory."
    assert not feed.advance_clock(1)
    (tmp_path / "unmounted").rename(directory)
    feed.receive_files()
    assert feed.read_health().status == "ok"
    assert feed.list_imported_names() == ["a.csv"]


def test_feed_is_silent_after_three_usual_intervals(feed, directory):
    assert feed.read_health().status == "waiting"
    for hour in range(3):
        feed.advance_clock(894)
        (directory / f"{hour}.csv").write_text(build_readings(hour))
        feed.receive_files()
    feed.advance_clock(44 * 60)
    assert feed.read_health().status == "ok"
    feed.advance_clock(60)
    assert feed.read_health().status == "silent"
    assert feed.read_health().lag_seconds == 45 * 60


def test_poll_between_full_scans_checks_only_recent_and_new_files(directory, monkeypatch):
    for index in range(20 * RECENT_FILE_COUNT):
        (directory / f"{index}.csv").touch()
    checked_paths = []
    lstat = os.lstat
    with use_fixed_time(get_current_time()):
        scanner = DirectoryScanner(directory, "*", lambda _names: {})
        scanner.poll()
        monkeypatch.setattr(os, "lstat", lambda path: checked_paths.append(path) or lstat(path))
        (directory / "new.csv").touch()
        scanner.poll()
    monkeypatch.undo()
    assert len(checked_paths) == RECENT_FILE_COUNT + 1


def test_invalid_feed_is_rejected(feed, tmp_path):
    home = feed.context.settings.home
    (home / "models/1").mkdir(parents=True)
    (tmp_path / "link").symlink_to(home)
    cases = [
        ({"directory": home}, "own files"),
        ({"directory": home / "models/1"}, "own files"),
        ({"directory": tmp_path / "link"}, "own files"),
        ({"directory": "drop"}, "absolute path"),
        ({"directory": home / "missing"}, "absolute path"),
        ({"directory": home / "../drop"}, "already reads"),
        ({"directory": tmp_path, "pattern": "../*"}, "file names only"),
        ({"directory": tmp_path, "name": "SCADA"}, "already a feed"),
        ({"directory": tmp_path, "name": "a/b"}, "letters"),
        ({"directory": tmp_path, "silence": "0s"}, "not a duration"),
        ({"directory": tmp_path, "query": "SELECT 1"}, "either"),
        ({"url_variable": "SOURCE_URL", "query": "SELECT 1"}, "needs an interval"),
    ]
    for fields, expected_message in cases:
        text_fields = {"name": "other"} | {key: str(value) for key, value in fields.items()}
        with pytest.raises(AppError, match=expected_message):
            FeedDriver(feed.driver, **text_fields)
