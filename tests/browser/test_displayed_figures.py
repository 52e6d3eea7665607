"""The figures and notices that pages show after late, partial or reordered imports."""

import re
from datetime import timedelta

import pandas as pd
import pytest
from playwright.sync_api import expect

from app.core.clock import get_local_time
from app.db import imports, runs
from app.db.territories import get_territory
from app.services.model_registry import ModelRegistry
from app.tasks.line_loss.classification import Thresholds
from app.tasks.line_loss.task import LOSS
from app.tasks.load.task import PEAK
from app.tasks.outage.task import OUTAGE
from app.tasks.storms.simulate import PAST_STORMS, Simulation, read_best_track
from app.ui.formatting import format_amount, format_customers
from tests.support.browser import choose_file, click_button, click_link, download_file, open_page
from tests.support.driver import make_small_territory
from tests.tasks.line_loss import helpers as loss_helpers
from tests.tasks.load import helpers as load_helpers
from tests.tasks.outage.helpers import (
    PASSED_FIX_INDEX,
    STORM,
    generate_agency_bulletin,
    generate_outcome,
    import_windless_history,
    load_current_forecast,
    refresh_forecasts,
)

pytestmark = [pytest.mark.browser, pytest.mark.shared_server]

JOB_URL = "**/live/jobs/*"
YEAR_WITHOUT_MAKE_UP_DAYS = 1995
"""`holidays` has China's make-up workdays from 2001."""


def open_task_page(browser, server, driver, path):
    return open_page(browser, server, f"{path}?territory={driver.territory.id}")


def parse_numbers(locator):
    return [float(re.sub(r"[^-.\d]", "", text) or "nan") for text in locator.all_inner_texts()]


def get_plotted_values(page, trace_name):
    trace = page.wait_for_function(
        """name => document.querySelector(".chart-load .js-plotly-plot")
            ?._fullData?.find(trace => trace.name === name)""",
        arg=trace_name,
    )
    return trace.evaluate("trace => Array.from(trace.y)")


def test_bulletins_are_compared_in_issue_order_and_open_form_is_kept(browser, server, driver):
    import_windless_history(driver)
    for fix_index in (PASSED_FIX_INDEX, 0):
        driver.import_file("track", generate_agency_bulletin(fix_index))
        refresh_forecasts(driver)
    driver.import_file("track", read_best_track(PAST_STORMS[0]))
    with open_task_page(browser, server, driver, "/storms") as page:
        last_issue_time = generate_agency_bulletin(PASSED_FIX_INDEX)["issue_time"].iloc[0]
        expect(page.get_by_role("combobox", name="Bulletin")).to_have_value(
            f"Track, {last_issue_time:%m-%d %H:%M}"
        )
        headline = page.locator("#storm-headline")
        expect(headline).to_contain_text("Cells ranked")

        page.route(JOB_URL, lambda route: route.fulfill(json={"status": "running"}))
        click_button(page, "Forecast again")
        click_button(page, "Add a track")
        page.locator("#pasted-text").fill("2024年")
        page.unroute(JOB_URL)
        expect(headline).to_contain_text("Since the last bulletin")
        page.keyboard.type("9月")
        expect(page.locator("#pasted-text")).to_have_value("2024年9月")
        page.keyboard.press("Escape")

        # The earlier bulletin predicts the wind that has passed by the later one.
        first_total, _ = load_current_forecast(driver).bulletin_totals["customers_out"]
        expect(headline.locator("strong").first).to_have_text(format_customers(first_total))
        expect(headline).to_contain_text(f"previously {format_customers(first_total)}")


def assert_cell_explanation_is_readable(page):
    baseline, *contributions, total = parse_numbers(page.locator("#storm-cell .contribution-value"))
    assert baseline + sum(contributions) == pytest.approx(total)
    assert max(map(abs, contributions)) <= 100
    assert all(contributions[:-1])
    expect(page.locator("#storm-cell .contributions")).not_to_contain_text("_")


def test_partial_weather_and_counts_are_compared_over_same_cells(browser, server, driver, tmp_path):
    simulation = make_small_territory()
    driver.import_history(simulation, PAST_STORMS[:1])
    weather = simulation.generate_weather(STORM)
    half_run, _ = driver.forecast_storm(weather[::2])
    run, table = driver.forecast_storm(weather)
    half_total = half_run.summary["customers_out"]
    with open_task_page(browser, server, driver, "/storms") as page:
        change = page.locator("#storm-headline .statistic", has_text="Since the last bulletin")
        expect(change).to_contain_text(
            f"previously {format_customers(half_total)} in the 150 cells"
        )
        assert abs(parse_numbers(change.locator("strong"))[0]) < 0.05 * half_total
        expect(page.locator("#storm-cell")).to_be_hidden()
        page.locator("#storm-districts .ag-row[row-index='0']").click()
        expect(page.locator("#storm-cell .contributions")).to_be_visible()
        assert_cell_explanation_is_readable(page)

        (tmp_path / "A.csv").write_text("cell_id,WS10,GUST10,PRE\n001,20,31,90\n002,21,33,80\n")
        choose_file(page, "Upload storm data", tmp_path / "A.csv")
        expect(page.locator("#upload-error")).to_be_visible()
        expect(page.locator("#upload-submit")).to_be_disabled()
        click_button(page, "Cancel")

        outcome = generate_outcome()[::4]
        driver.import_file("storm", outcome, answers={"unlisted": "unknown"}, yes=True)
        registry = ModelRegistry(driver.context, driver.territory, OUTAGE)
        registry.activate(driver.train(method="mean").version)
        registry.delete(run.model_version)
        page.goto(f"{server.url}/storms?territory={driver.territory.id}&storm={STORM}")
        row = page.locator("#storm-districts .ag-row[row-index='0']")
        row.click()
        expect(page.locator("#storm-cell")).to_contain_text("this forecast has been deleted")
        expect(row.locator("[col-id='miss']")).to_contain_text(re.compile(r"\d"))
        district = row.locator("[col-id='label']").inner_text()
        is_counted = (simulation.cells["district"] == district) & (table.index % 4 == 0)
        forecast = table["customers_out"][is_counted].sum()
        actual = outcome["customers_out"][is_counted].sum()
        cells = row.locator("[col-id='compared_out'], [col-id='actual'], [col-id='miss']")
        assert parse_numbers(cells) == pytest.approx([forecast, actual, forecast - actual], abs=1)

        page.goto(f"{server.url}/api/v1/outage/runs/{run.id}/report")
        report = page.locator("body")
        expect(report).to_contain_text(f"{outcome['customers_out'].sum():,.0f} customers were")
        expect(report).not_to_contain_text("not the latest")


def test_scoreboard_verdict_names_metric_on_which_baseline_wins(browser, server, driver):
    simulation = Simulation(60)
    driver.import_file("cells", simulation.cells)
    # The second storm has a quarter of the outages that its wind implies, so it is overestimated.
    for storm, factor in zip(PAST_STORMS, [1, 0.25, 1], strict=True):
        rows = simulation.generate_past_storm(storm)
        rows["customers_out"] = (factor * rows["customers_out"]).round()
        driver.import_file("storm", rows, yes=True)
    driver.train(method="wind_curve")
    with open_task_page(browser, server, driver, "/models") as page:
        table = page.locator("#model-comparison")
        expect(table).to_contain_text("Storm total error")
        column = table.locator("th").all_inner_texts().index("Storm total error") + 1
        errors = table.locator(f"td:nth-child({column})")
        (model_error,) = parse_numbers(errors.locator("strong"))
        best_error = min(parse_numbers(errors))
        assert best_error < model_error
        expect(page.locator("#model-verdict")).to_contain_text(
            f"Worse: Storm total error is {model_error:.0f}%, against {best_error:.0f}%"
        )


def test_load_list_chart_accuracy_and_export_agree_after_morning_upload(browser, server, driver):
    today = pd.Timestamp(load_helpers.TODAY)
    simulation = load_helpers.create_simulation(day_count=21, bus_count=1)
    load = simulation.generate_load(today + timedelta(hours=9))
    yesterday = today - timedelta(days=1)
    driver.import_file("load", load[load["time"] < yesterday])
    day_ahead = load_helpers.issue_forecasts(driver).get_series_view("B1", "load").table[:24]
    for hours in (9, 33):
        driver.import_file("load", load[load["time"] < yesterday + timedelta(hours=hours)].tail(24))
        run = load_helpers.issue_forecasts(driver).curve.run
    # Two days of forecasts every 15 minutes must not displace the day-ahead one.
    table = runs.read_result(driver.context.db, run)
    for _ in range(200):
        load_helpers.store_run_copy(driver, run, table)
    start = today + timedelta(days=1)
    load_helpers.create_adjustment(driver, start, start + timedelta(hours=2), 90)
    with open_task_page(browser, server, driver, "/load") as page:
        page.get_by_role("tab", name="Accuracy").click()
        expect(page.locator("#load-last-day-accuracy")).to_contain_text(
            f"as issued: peak {format_amount(day_ahead['forecast'].max())} MW"
        )
        accuracy_tab = page.locator("#load-tabs [role='tabpanel']:visible")
        assert accuracy_tab.evaluate("panel => panel.scrollHeight <= panel.clientHeight")
        assert accuracy_tab.evaluate("panel => panel.scrollWidth <= panel.clientWidth")

        curve = pd.Series(get_plotted_values(page, "Forecast"))
        daily_maxima = curve.groupby(curve.index // 24).max().tolist()
        page.get_by_role("tab", name="Coming days").click()
        expect(page.locator("#load-tab-days")).to_contain_text(format_amount(daily_maxima[-1]))
        peaks = get_plotted_values(page, "Daily peaks")
        assert peaks[0] == pytest.approx(daily_maxima[0], abs=1e-3)
        assert peaks == pytest.approx(daily_maxima, rel=0.03)
        assert all(peak >= maximum for peak, maximum in zip(peaks, daily_maxima, strict=True))
        listed_peak = page.locator("#load-overload-risk .ag-row [col-id='forecast']")
        expect(listed_peak).to_have_text(format_amount(peaks[1]))
        click_button(page, "Export")
        export = pd.read_csv(download_file(page, "Daily peaks (CSV)").path())
        assert export["forecast"].tolist() == pytest.approx(peaks, abs=1e-3)


def test_load_page_forecasts_newer_peaks_and_names_year_without_calendar(browser, server, driver):
    today = pd.Timestamp(YEAR_WITHOUT_MAKE_UP_DAYS, 8, 14)
    simulation = load_helpers.create_simulation(today=today.date(), day_count=21, bus_count=1)
    peaks = simulation.generate_peaks()
    driver.import_file("peaks", peaks[:-4])
    morning = simulation.generate_load(today - timedelta(days=4, hours=-9)).tail(9)
    driver.import_file("load", morning)
    driver.run_task(task=PEAK)
    driver.import_file("peaks", peaks[-4:])
    with open_task_page(browser, server, driver, "/load") as page:
        expect(page.locator("#load-headline")).to_contain_text(f"Data as of {today:%Y-%m-%d}")
        expect(page.locator(".warnings")).to_contain_text(f"workdays of {today.year} are unknown")

        page.goto(f"{server.url}/models?territory={driver.territory.id}&task=peak")
        click_link(page, "Explanation (SHAP)")
        expect(page.locator(".chart-waterfall")).to_contain_text(re.compile(r"week \w+day"))


def test_upload_dialog_questions_padded_row_of_today(browser, server, driver, tmp_path):
    today = get_local_time(driver.territory.timezone).date()
    headers = ",".join(f"{hour}:00" for hour in range(24))
    rows = [f"A,{today - timedelta(days=1)}{',300' * 24}", f"A,{today + timedelta(1)}{',0' * 24}"]
    (tmp_path / "load.csv").write_text("\n".join([f"series_id,date,{headers}", *rows]))
    with open_task_page(browser, server, driver, "/load") as page:
        choose_file(page, "Upload", tmp_path / "load.csv")
        expect(page.locator(".question.highlighted")).to_contain_text("is in the future")
        expect(page.locator("#upload-submit")).to_be_disabled()


def test_loss_page_names_missing_column_and_words_deviation(browser, server, driver):
    areas = loss_helpers.create_simulation(120).build_single_period()
    extended = driver.import_file(
        "losses", areas.assign(age=areas.index), columns={"age": "feature"}
    )
    version = driver.train(LOSS, method="mean").version
    ModelRegistry(driver.context, driver.territory, LOSS).activate(version, pinned=True)
    imports.undo_import(driver.context.db, driver.territory.id, extended.id)
    driver.import_file("losses", areas)
    driver.run_task(task=LOSS)
    path = f"/loss?territory={driver.territory.id}&finding=inconclusive"
    with open_page(browser, server, path) as page:
        expect(page.locator(".warnings")).to_contain_text("this forecast lacks: age")
        row = page.locator("#loss-list .ag-row[row-index='0']")
        expect(row).to_contain_text("%")
        rate, expected_rate = parse_numbers(row.locator("[col-id$='_pct']"))
        reason = page.locator("#loss-area").inner_text()
        (deviation,) = re.findall(r"([-+][\d.]+) points", reason)
        assert float(deviation) == pytest.approx(rate - expected_rate, abs=0.11)
        assert "Near what is expected" not in reason

        # Without yielding to the event loop, Enter precedes every timer that the typing has set.
        click_button(page, "Thresholds")
        page.get_by_label("High loss is over").evaluate(
            """input => {
                input.focus();
                input.select();
                document.execCommand("insertText", false, "7");
                input.dispatchEvent(new KeyboardEvent("keydown", {key: "Enter", bubbles: true}));
            }"""
        )
        expect(page.get_by_label("High loss is over")).to_be_hidden()
    territory = get_territory(driver.context.db, driver.territory.id)
    assert Thresholds.from_territory(territory).high_pct == 7
