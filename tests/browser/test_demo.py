"""The demo, installed from a wheel."""

import json
import re
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import httpx
import pandas as pd
import pytest
from playwright.sync_api import expect

from app.dashboard.routing import PAGES
from app.db import jobs
from app.ingest.source import MAX_STREAMED_BYTES
from tests.support.browser import (
    assert_cell_contributions_sum_to_forecast,
    choose_file,
    click_at,
    click_button,
    click_link,
    download_file,
    get_outage_total,
    open_page,
    read_outage_total,
    select_option,
    use_browser_cache,
    wait_for_map,
)
from tests.support.driver import open_context
from tests.support.fault_injection import wait_until
from tests.support.harness import run_server
from tests.support.install_check import install_wheel
from tests.support.page_checks import (
    LAPTOP,
    MONITOR,
    PHONE,
    list_accessibility_faults,
    list_layout_faults_at,
    open_view,
)

pytestmark = pytest.mark.browser

YAGI_PATH = "/storms?storm=Yagi"
CELL_COUNT = 1641
CHECKED_VIEWS = (
    *(page.path for page in PAGES if page.path != "/storms"),
    YAGI_PATH,
    "/storms?storm=演练 Drill A",
    "/wind?series=W1",
)
CHINESE_TEXTS = {
    YAGI_PATH: ("预计停电",),
    "/load": ("全区", "未来各日"),
    "/wind": ("海角", "切出风险"),
    "/loss": ("排查计量",),
    "/": ("Yagi", "徐城", "切出", "数据截至"),
}


@contextmanager
def run_demo(command, home):
    """Run the demo, and assert that it ignores the configured database and model directory."""
    variables = {
        "GALEGRID_DATABASE_URL": f"sqlite:///{home}/real.sqlite",
        "GALEGRID_MODEL_DIR": str(home / "real-models"),
    }
    with run_server(home, "demo", "--no-browser", command=command, **variables) as server:
        yield server
    assert [path.name for path in home.iterdir()] == ["demo"]
    assert list(home.glob("demo/models/1/outage/*/card.json"))


@pytest.fixture(scope="module")
def demo(browser, home, tmp_path_factory):
    """Run one demo. The tests that import come last, and each imports a different storm."""
    command = install_wheel(tmp_path_factory.mktemp("wheel"))
    with run_demo(command, home) as server, use_browser_cache(browser, server) as cached_server:
        yield cached_server


@pytest.fixture
def page(browser, demo):
    with open_page(browser, demo, YAGI_PATH) as page:
        yield page


def build_bulletin_text():
    """Return a Chinese bulletin with three daily fixes, starting tomorrow."""
    tomorrow = datetime.now(ZoneInfo("Asia/Shanghai")).date() + timedelta(days=1)
    lines = ["时间\t中心位置\t最大风力"]
    for day_index in range(3):
        day = tomorrow + timedelta(days=day_index)
        lon = 114.2 - 4 * day_index
        lines.append(f"{day} 08:00\t北纬20.2度、东经{lon}度\t14级(45米/秒)")
    return "\n".join(lines)


def test_scenario_changes_total_until_dismissed_and_report_fits_one_page(page):
    total = get_outage_total(page)
    issued_total = total.inner_text()
    click_button(page, "Scenario")
    page.get_by_label("Km further north").fill("-120")
    click_button(page, "Run scenario")
    expect(page.locator(".scenario-banner")).to_contain_text("120 km further south")
    expect(page.locator("#storm-headline")).to_contain_text(f"previously {issued_total}")
    expect(total).not_to_have_text(issued_total)

    click_link(page, "Back to the forecast")
    expect(total).to_have_text(issued_total)

    with page.context.expect_page() as page_info:
        click_link(page, "Report", exact=True)
    report = page_info.value
    for expected_text in (
        issued_total,
        "80% range",
        "hospital",
        "Change since the last bulletin",
        "Simulated data",
    ):
        expect(report.locator("body")).to_contain_text(expected_text)
    pdf_page_count = len(re.findall(rb"/Type /Page\b", report.pdf(prefer_css_page_size=True)))
    assert pdf_page_count == 1

    click_link(report, "简体中文")
    expect(report.locator("h1")).to_contain_text("停电预测报告")


def test_slider_shows_wind_radii_and_reload_restores_layer_and_cell(page):
    wait_for_map(page)
    expect(page.locator("path.track").first).to_be_attached()
    page.get_by_role("slider").press("ArrowLeft")
    wait_for_map(page, "now")
    expect(page.locator("path.ring")).to_have_count(3)

    page.locator(".layer-switch").get_by_text("Peak wind").click()
    wait_for_map(page, "peak_wind_ms")
    click_at(page, ".map", 0.4, 0.6)
    expect(page).to_have_url(re.compile("cell="))
    cell_title = page.locator("#storm-cell h2").inner_text()

    page.reload()
    wait_for_map(page, "peak_wind_ms")
    expect(page.locator(".legend")).to_contain_text("Peak sustained wind (m/s)")
    expect(page.locator("#storm-cell h2")).to_have_text(cell_title)


def test_storm_tables_list_rows_that_zoom_to_district_and_select_cell(page):
    expect(page.locator("#storm-districts .ag-row").first).to_contain_text(re.compile(r"\d\d:\d\d"))
    wait_for_map(page)
    scale_line = page.locator(".leaflet-control-scale-line")
    initial_scale = scale_line.inner_text()
    first_district = page.locator("#storm-districts .ag-row[row-index='0']")
    first_district.get_by_text(re.compile("[a-z]")).click()
    expect(scale_line).not_to_have_text(initial_scale)

    for tab_name, expected_text in (("Sites", "hospital"), ("Farms", "Cape")):
        page.get_by_role("tab", name=tab_name).click()
        expect(page.locator(".table-panel")).to_contain_text(expected_text)

    page.get_by_role("tab", name="Cells").click()
    page.locator("#storm-cells").get_by_text("Cell", exact=True).click()
    first_label = page.locator("#storm-cells .ag-row[row-index='0'] [col-id=label]")
    expect(first_label).to_have_text("0001")
    first_label.click()
    expect(page.locator("#storm-cell h2")).to_contain_text("Cell 0001")


def test_upload_rejects_invalid_and_oversized_files_and_accepts_valid_ones(page, tmp_path):
    path = tmp_path / "manual.csv"
    path.write_text("cell_id,gust_ms\n0001,40\n0002,strong\n")
    choose_file(page, "Upload storm data", path)
    expect(page.locator("#upload-error")).to_contain_text("manual.csv, row 3, column “gust_ms”")
    expect(page.get_by_role("button", name="Import")).to_be_disabled()
    page.get_by_role("dialog").get_by_role("button", name="Cancel").click()
    expect(page.locator("#upload-error")).to_be_hidden()

    path.write_text("cell_id,gust_ms\n0001,40\n0002,41\n")
    choose_file(page, "Upload storm data", path)
    expect(page.locator(".notes")).to_contain_text("manual: forecast weather (cells: 2)")
    page.get_by_role("dialog").get_by_role("button", name="Cancel").click()
    expect(page.locator(".notes")).to_be_hidden()

    path = tmp_path / "huge.csv"
    with path.open("wb") as file:
        file.truncate(MAX_STREAMED_BYTES + 1)
    choose_file(page, "Upload storm data", path)
    expect(page.locator("#upload-error")).to_contain_text("huge.csv: The file is over")
    page.keyboard.press("Escape")

    wait_for_map(page)
    data_transfer = page.evaluate_handle(
        """() => {
            const transfer = new DataTransfer();
            transfer.items.add(new File(["cell_id,gust_ms\\n0001,40\\n"], "dropped.csv"));
            return transfer;
        }"""
    )
    page.dispatch_event(".map", "drop", {"dataTransfer": data_transfer})
    expect(page.locator(".notes")).to_contain_text("dropped: forecast weather")


def list_chinese_faults(page):
    """Check the text and its contrast, which are all that another language and theme change."""
    faults = []
    for href, expected_texts in CHINESE_TEXTS.items():
        open_view(page, href)
        for expected_text in expected_texts:
            expect(page.locator(".view")).to_contain_text(expected_text)
        found = list_layout_faults_at(page, LAPTOP)
        found += list_accessibility_faults(page, ["color-contrast"])
        faults += [f"{href} in Chinese {fault}" for fault in found]
    return faults


def list_english_faults(page):
    faults = []
    for href in CHECKED_VIEWS:
        open_view(page, href)
        found = list_layout_faults_at(page, LAPTOP) + list_accessibility_faults(page)
        found += list_layout_faults_at(page, MONITOR) + list_layout_faults_at(page, PHONE)
        faults += [f"{href} {fault}" for fault in found]
    return faults


def test_login_link_opens_pages_that_are_translated_legible_and_accessible(browser, demo, home):
    assert httpx.get(f"{demo.url}/api/v1/territories").status_code == 401
    db = open_context(home / "demo").db
    wait_until(lambda: not jobs.list_unfinished_jobs(db))
    login_path = demo.login_url.removeprefix(demo.url)
    signed_out = replace(demo, cookies={})
    with open_page(browser, signed_out, login_path, locale="zh-CN", color_scheme="dark") as page:
        expect(page.locator("#storm-headline")).to_contain_text("预计停电")
        faults = list_chinese_faults(page)
        wait_for_map(page)
        page.get_by_role("combobox", name="搜索地图").fill("1000")
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="网格 1000")).to_be_visible()

        open_view(page, "/data")
        expect(page.locator(".coverage-row").first).to_contain_text("B1")
        click_link(page, "导入记录")
        content = download_file(page, "sites-simulated.csv").path().read_bytes()
        assert content.count(b"\n") == 13

        page.emulate_media(color_scheme="light")
        click_button(page, "English")
        expect(page.locator("h1")).to_have_text("Data")
        faults += list_english_faults(page)
    assert not faults, "\n".join(faults)


def test_pasted_bulletin_updates_forecast(browser, demo):
    with open_page(browser, demo, YAGI_PATH) as page:
        wait_for_map(page)
        previous_total = get_outage_total(page).inner_text()
        click_button(page, "Add a track")
        page.get_by_label("Paste the bulletin").fill(build_bulletin_text())
        click_button(page, "Preview import")
        expect(page.locator(".notes")).to_contain_text("Yagi: forecast track, with 3 fixes")
        click_button(page, "Import")
        expect(page.locator("#storm-headline")).to_contain_text(f"previously {previous_total}")
        wait_for_map(page)
        expect(page.locator("path.track").first).to_be_attached()

        page.get_by_role("tab", name="Bulletins").click()
        expect(page.locator(".table-panel")).to_contain_text("Main cause")
        expect(page.locator(".chart-bulletins .point")).to_have_count(5)


def assert_exports_match_headline(page):
    click_button(page, "Export")
    table = pd.read_csv(download_file(page, "CSV").path())
    assert len(table) == CELL_COUNT
    assert set(table["simulated"]) == {"yes"}
    headline_total = read_outage_total(page)
    assert headline_total == pytest.approx(table["customers_out"].sum(), rel=0.01)
    workbook = pd.read_excel(download_file(page, "XLSX").path(), engine="calamine")
    assert workbook["customers_out"].tolist() == table["customers_out"].tolist()
    geojson = json.loads(download_file(page, "GeoJSON").path().read_text())
    assert len(geojson["features"]) == CELL_COUNT


def test_sample_storm_upload_produces_map_explanation_and_exports(browser, demo, tmp_path):
    with open_page(browser, demo, "/storms") as page:
        wait_for_map(page)
        expect(page.locator(".map-frame .simulated")).to_be_visible()
        expect(page.locator("path.land")).to_be_visible()
        sample = download_file(page, "Download a sample storm")
        assert "simulated" in sample.suggested_filename
        sample.save_as(tmp_path / "sample.csv")

        choose_file(page, "Upload storm data", tmp_path / "sample.csv")
        expect(page.get_by_role("radio", name="A forecast (wider range)")).to_be_checked()
        click_button(page, "Import")
        expect(page.get_by_role("combobox", name="Storm", exact=True)).to_have_value("Nesat")
        wait_for_map(page)
        expect(page.locator("#storm-headline")).to_contain_text("80% range")

        click_at(page, ".map")
        expect(page).to_have_url(re.compile("cell="))
        assert_cell_contributions_sum_to_forecast(page)
        expect(page.locator(".map-tooltip")).to_contain_text("customers out")
        assert_exports_match_headline(page)

        select_option(page, "Storm", "Yagi")
        expect(page).to_have_url(re.compile("storm=Yagi"))
        page.go_back()
        expect(page.get_by_role("combobox", name="Storm", exact=True)).to_have_value("Nesat")
