"""The steps from a new installation to its first outage map."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from app.tasks.storms.simulate import PAST_STORMS, Simulation
from tests.support.browser import (
    MARKUP,
    assert_cell_contributions_sum_to_forecast,
    click_at,
    click_button,
    click_link,
    download_file,
    drop_files,
    import_file,
    open_page,
    read_outage_total,
    select_option,
    wait_for_map,
)
from tests.support.first_day import write_first_day_files
from tests.support.harness import run_server

pytestmark = pytest.mark.browser

MISSING_CELL_COUNT = 100


def select_first_row(page):
    page.locator(".table-panel .ag-row[row-id][row-index='0']").click()


def create_territory(page, name):
    page.get_by_label("Name", exact=True).fill(name)
    click_button(page, "Create")


def select_time_zone(page, zone):
    page.locator("#territory-timezone").fill(zone)
    select_option(page, "Time zone", zone)


def add_files(page, paths):
    with page.expect_file_chooser() as chooser_info:
        page.locator("#setup-drop-zone").click()
    chooser_info.value.set_files(paths)


def get_file_row(page, file_name):
    heading = page.get_by_role("heading", name=file_name, exact=True)
    return page.locator("#setup-files > li").filter(has=heading)


def write_past_storms(simulation, path):
    """Write the past storms, with a blank count for each cell that had no outage."""
    storms = pd.concat(map(simulation.generate_past_storm, PAST_STORMS))
    counts = storms["customers_out"]
    table = storms[["storm", "cell_id", "gust_ms", "rain_mm"]].assign(
        customers_out=counts.where(counts > 0)
    )
    table.to_csv(path, index=False)


def write_new_storm(simulation, path):
    """Write a storm that is stronger than any past one, and omits the first cells.

    The file is GBK-encoded, has coordinates instead of cell ids, and has gusts in km/h with no
    unit in the header.
    """
    weather = simulation.generate_weather("Yagi", strength=1.35)
    weather = weather.join(simulation.cells[["lon", "lat"]])[MISSING_CELL_COUNT:]
    columns = {
        "经度": weather["lon"],
        "纬度": weather["lat"],
        "阵风": weather["gust_ms"] * 3.6,
        "雨量（毫米）": weather["rain_mm"],
    }
    pd.DataFrame(columns).to_csv(path, index=False, encoding="gbk")


def test_first_day_files_give_a_map_with_counts(browser, shared_server, tmp_path):
    paths, customer_count = write_first_day_files(tmp_path)
    # Its headers suggest cells, and its row is invalid.
    sites_path = tmp_path / f"{MARKUP}.csv"
    sites_path.write_text("id,name,lon,lat,customers\n1,Hospital,110.1,north,1\n")
    with open_page(browser, shared_server, "/territories/new") as page:
        subdivision = page.get_by_role("combobox", name="State or province")
        select_time_zone(page, "Australia/Sydney")
        subdivision.click()
        page.get_by_role("option", name="New South Wales (NSW)").click()
        select_time_zone(page, "Asia/Shanghai")
        expect(page.locator("#territory-country")).to_have_value("China (CN)")
        expect(subdivision).to_have_value("")
        create_territory(page, "First day")
        expect(page.locator("#setup-inputs .next")).to_contain_text("Customers and their positions")
        expect(page.get_by_role("button", name="Show the outage map")).to_be_disabled()
        add_files(page, [*reversed(paths), sites_path])
        expect(page.locator("#setup-files .ready")).to_have_count(6)
        expect(page.get_by_label("Kind of 配变.zip").first).to_have_value("Transformers or meters")

        sites_row = get_file_row(page, sites_path.name)
        select_option(page, f"Kind of {sites_path.name}", "Critical sites")
        expect(page.locator("#setup-files h3").first).to_have_text("配变.zip")
        get_file_row(page, "gfs.zip").get_by_label("Storm name").fill("Delta")
        click_button(page, "Import files (6)")
        expect(page.locator("#setup-files .imported")).to_have_count(5)
        expect(sites_row).to_contain_text("row 2, column “lat”")
        expect(get_file_row(page, "CHBST.txt")).to_contain_text("(3): Alpha (2021), Bravo (2022)")
        expect(page.locator("#setup-inputs")).to_contain_text(f"{customer_count:,} customers")
        expect(page.locator("#setup-inputs .next")).to_contain_text("Wind and rain for each cell")
        sites_row.get_by_role("button", name="Remove").click()
        expect(sites_row).to_have_count(0)

        click_link(page, "Show the outage map")
        wait_for_map(page)
        expect(page).to_have_url(re.compile("storm=Delta"))
        total = read_outage_total(page)
        assert 0.02 * customer_count < total < customer_count
        select_first_row(page)
        assert_cell_contributions_sum_to_forecast(page)

        drop_files(page, [path for path in paths if path.suffix in (".shp", ".shx")])
        expect(page.locator("#setup-files .unrecognized")).to_contain_text("配变.dbf")


def test_onboarding_resolves_ambiguous_files_and_persists_after_restart(browser, tmp_path):
    home = tmp_path / "home"
    simulation = Simulation(seed=3)
    simulation.cells.assign(name=MARKUP).to_csv(tmp_path / "cells.csv", index=False)
    write_past_storms(simulation, tmp_path / "past.csv")
    write_new_storm(simulation, tmp_path / "摩羯.csv")

    with run_server(home) as server, open_page(browser, server, "/storms") as page:
        create_territory(page, "Leizhou")
        add_files(page, [tmp_path / name for name in ("摩羯.csv", "past.csv", "cells.csv")])
        click_button(page, "Import files (3)")
        expect(get_file_row(page, "cells.csv")).to_have_class("imported")
        expect(get_file_row(page, "摩羯.csv")).to_have_class("needs-answer")

        past_row = get_file_row(page, "past.csv")
        expect(past_row).to_contain_text("Did those keep their power")
        click_button(page, "They kept their power")
        expect(past_row).to_contain_text("nobody out")

        new_row = get_file_row(page, "摩羯.csv")
        new_row.get_by_role("button", name="Preview").click()
        expect(page.locator(".question.highlighted")).to_contain_text("km/h or knots")
        select_option(page, "Unit of 阵风", "km/h")
        expect(page.locator(".notes")).to_contain_text("摩羯: forecast weather (cells: 1,541)")
        click_button(page, "Import")
        click_link(page, "Show the outage map")
        wait_for_map(page)
        omitted_customer_count = simulation.cells["customers"][:MISSING_CELL_COUNT].sum()
        warnings = page.locator(".warnings")
        expect(warnings).to_contain_text(f"leave out {omitted_customer_count:,.0f} customers")
        expect(warnings).to_contain_text("stronger than any")
        select_first_row(page)
        assert_cell_contributions_sum_to_forecast(page)
        click_at(page, ".map")
        expect(page.locator(".map-tooltip")).to_contain_text(MARKUP)
        headline = page.locator("#storm-headline").inner_text()

    with run_server(home) as server, open_page(browser, server, "/storms") as page:
        wait_for_map(page)
        assert page.locator("#storm-headline").inner_text() == headline
        select_first_row(page)
        assert_cell_contributions_sum_to_forecast(page)


@pytest.mark.slow
def test_onboarding_forecasts_taiwan_after_canceled_training(browser, taiwan, tmp_path):
    home = tmp_path / "home"
    storms = pd.read_csv(taiwan / "storms.csv.gz")
    is_last = storms["storm"] == "MerantiAndMalakas"
    storms[~is_last].to_csv(tmp_path / "past.csv", index=False)
    storms[is_last].drop(columns="customers_out").to_csv(tmp_path / "new.csv", index=False)

    with (
        run_server(home) as server,
        open_page(browser, server, "/storms", timezone_id="Asia/Taipei") as page,
    ):
        expect(page.get_by_role("combobox", name="Country or region")).to_have_value("Taiwan (TW)")
        create_territory(page, "Taiwan")
        add_files(page, [taiwan / "cells.csv", tmp_path / "past.csv"])
        click_button(page, "Import files (2)")
        expect(page.locator("#setup-files .imported")).to_have_count(2)

        click_link(page, "Models")
        click_button(page, "Train")
        expect(page.locator("#job-message")).to_contain_text("Testing on held-out data")
        page.locator("#job-cancel").click()
        expect(page.get_by_text("Cancelled.")).to_be_visible()

        click_link(page, "Storms")
        import_file(page, "Upload storm data", tmp_path / "new.csv")
        wait_for_map(page)
        assert sum(path.is_dir() for path in (home / "models/1/outage").iterdir()) == 1
        expect(page.locator("#storm-districts .ag-row[row-index='0']")).to_contain_text("高雄市")
        click_at(page, ".map", 0.48, 0.7)
        expect(page).to_have_url(re.compile("cell="))
        assert_cell_contributions_sum_to_forecast(page)
        click_button(page, "Export")
        table = pd.read_csv(download_file(page, "CSV").path())
    assert len(table) == 7851
    assert 500_000 < table["customers_out"].sum() < 1_300_000  # The actual total is 704,530.
