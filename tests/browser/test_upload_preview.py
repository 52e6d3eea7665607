"""The upload dialog's drawings, and its controls for the conventions of a file."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support.browser import MARKUP, click_button, drop_files, open_page, select_option
from tests.tasks.storms.counts.conftest import CELLS_CSV

pytestmark = [pytest.mark.browser, pytest.mark.shared_server]


def choose_file_of_type(page, file_type, path):
    with page.expect_file_chooser() as chooser_info:
        page.locator(f'[data-upload="{file_type}"]').click()
    chooser_info.value.set_files(path)


def get_peak_hours(page):
    """Return the hour of the highest mean load, for the stored and the new readings."""
    return page.locator(".chart-upload-profile .js-plotly-plot").evaluate(
        "plot => plot._fullData.map(trace => trace.x[trace.y.indexOf(Math.max(...trace.y))])"
    )


def test_preview_shows_shift_and_applies_chosen_conventions(browser, server, driver, tmp_path):
    times = pd.date_range("2024-09-01", periods=96, freq="h")
    load = 50 + 20 * np.cos((times.hour - 14) * np.pi / 12)
    rows = pd.DataFrame({"series_id": f"臺北{MARKUP}", "time": times, "load_mw": load})
    driver.import_file("load", rows[:48])
    utc_rows = rows[48:].assign(time=times[48:] - pd.Timedelta(hours=8))
    path = tmp_path / "utc.csv"
    path.write_bytes(
        utc_rows.to_csv(index=False, header=["母線", "時間", "load_mw"]).encode("big5")
    )
    with open_page(browser, server, f"/data?territory={driver.territory.id}") as page:
        choose_file_of_type(page, "load", path)
        expect(page.locator("#upload-error")).to_contain_text("was read as gb18030")
        assert "--encoding" not in page.locator("#upload-error").inner_text()
        select_option(page, "Text encoding", "Big5 (繁體中文)")
        expect(page.locator("#upload-chart figcaption")).to_contain_text(f"臺北{MARKUP}")
        expect(page.locator(".chart-upload-profile .trace")).to_have_count(2)
        assert get_peak_hours(page) == [14, 6]
        select_option(page, "The file's time zone", "UTC")
        expect(page.locator(".notes")).to_contain_text("converted from UTC")
        expect(page.locator(".chart-upload-profile .trace")).to_have_count(2)
        assert get_peak_hours(page) == [14, 14]
        click_button(page, "Import")
        expect(page.locator(".coverage-table")).to_contain_text("2024-09-04")
    assert driver.export_stored("load")["time"].tolist() == times.tolist()


def test_dropped_file_is_detected_and_previewed_with_all_errors(browser, server, driver, tmp_path):
    driver.import_file("cells", CELLS_CSV)
    path = tmp_path / "cells.csv"
    path.write_text(
        "cell_id,lon,lat,customers\nA,110.5,20.5,5\nB,111.25,21,many\nC,110,20,1,204\n"
        "D,110.75,20.25,7\nE,,20,1\n"
    )
    with open_page(browser, server, f"/admin?territory={driver.territory.id}") as page:
        expect(page.locator("#audit")).to_contain_text("· Cells ·")
        assert "Drop the files" in drop_files(page, [path])
        expect(page.get_by_role("combobox", name="Kind of file")).to_have_value("Cells")
        for row_number in (3, 4, 6):
            expect(page.locator("#upload-error")).to_contain_text(f"row {row_number}")
        expect(page.locator("#upload-map")).to_contain_text("longitude 110.50 to 110.75")
        assert page.locator("#upload-map img").evaluate("image => image.naturalWidth") > 0

        click_button(page, "Cancel")
        expect(page.locator("#upload-error")).to_have_count(0)
        path.write_text("colour,size\nred,1\nblue,2\n")
        drop_files(page, [path])
        expect(page.locator("#upload-error")).to_contain_text("which kind of file")
        select_option(page, "Kind of file", "Critical sites")
        expect(page.locator("#upload-error")).to_contain_text("No column was found")
