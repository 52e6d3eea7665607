"""Which model serves, as the Models page and the Overview show it, and failed forecasts."""

import pytest
from playwright.sync_api import expect

from app.db import imports, jobs
from app.services.model_registry import ModelRegistry
from app.tasks.line_loss.task import LOSS
from app.tasks.outage.task import OUTAGE
from app.tasks.storms.simulate import Simulation
from tests.support.browser import open_page
from tests.support.fault_injection import wait_until
from tests.support.simulated_data import FILE_BUILDERS, FORECAST_STORM, import_task_data

pytestmark = [pytest.mark.browser, pytest.mark.shared_server]

SHORT_HISTORY_REASON = "whole days of a series' history"


def activate_method(driver, task, method, *, pinned=False):
    version = driver.train(task, method=method).version
    ModelRegistry(driver.context, driver.territory, task).activate(version, pinned=pinned)
    return version


def import_short_wind_history(driver):
    (_, farms), (_, readings) = FILE_BUILDERS["wind"]()
    driver.import_file("farms", farms, yes=True)
    driver.import_file("wind", readings.head(20), yes=True)


def forecast_without_gust(driver):
    weather = Simulation(60).generate_weather(FORECAST_STORM).drop(columns="gust_ms")
    return driver.forecast_storm(weather)[0]


def test_models_page_marks_serving_versions_and_offers_valid_rollback(browser, server, driver):
    activate_method(import_task_data(driver, OUTAGE), OUTAGE, "mean")
    first_version = forecast_without_gust(driver).model_version
    second_version = driver.train(method="zero").version
    with open_page(browser, server, f"/models?territory={driver.territory.id}") as page:
        rows = page.locator("#model-versions tr")
        active_rows = rows.filter(has=page.locator(".badge"))
        rows.filter(has_text=second_version).get_by_role("button", name="Make active").click()
        expect(active_rows).to_have_count(1)
        expect(active_rows).to_contain_text(second_version)
        expect(page.locator("#active-method")).to_contain_text(str(OUTAGE.estimators["zero"].label))
        expect(active_rows.get_by_role("button", name="Roll back")).to_be_visible()
        expect(active_rows.get_by_role("button", name="Delete")).to_have_count(0)

        registry = ModelRegistry(driver.context, driver.territory, OUTAGE)
        for version in set(registry.store.list_versions()) - {second_version}:
            registry.delete(version)
        page.reload()
        expect(active_rows).to_contain_text(second_version)
        expect(rows.filter(has_text=first_version)).to_have_count(0)
        expect(page.get_by_role("button", name="Roll back")).to_have_count(0)


def test_overview_shows_why_forecast_is_stale(browser, server, driver):
    for task in (OUTAGE, LOSS):
        activate_method(import_task_data(driver, task), task, "mean")
        driver.run_task(task=task)
    record = driver.import_file("storm", Simulation(60).generate_past_storm("Nesat"), yes=True)
    activate_method(driver, LOSS, "mean")
    with open_page(browser, server, f"/?territory={driver.territory.id}") as page:
        replaced_notice = page.get_by_text("Another model has been made active")
        data_notice = page.get_by_text("The cells or past storms have changed")
        expect(replaced_notice).to_be_visible()
        expect(data_notice).to_be_visible()

        # The page has submitted a new line loss forecast.
        wait_until(lambda: not jobs.list_unfinished_jobs(driver.context.db, driver.territory.id))
        driver.run_task(storm=FORECAST_STORM)
        page.reload()
        expect(page.get_by_role("heading", name=FORECAST_STORM)).to_be_visible()
        expect(replaced_notice).to_have_count(0)
        expect(data_notice).to_have_count(0)

        imports.undo_import(driver.context.db, driver.territory.id, record.id)
        page.reload()
        expect(data_notice).to_be_visible()


def test_overview_shows_reason_of_failed_forecast(browser, server, driver):
    import_short_wind_history(driver)
    path = f"/?territory={driver.territory.id}"
    with open_page(browser, server, path, follows_changes=True) as page:
        expect(page.locator("#overview")).to_contain_text(SHORT_HISTORY_REASON)
        expect(page.locator("#overview")).not_to_contain_text("appears here when it is done")

        page.goto(f"{server.url}/wind?territory={driver.territory.id}")
        expect(page.locator("#job-failure")).to_contain_text(SHORT_HISTORY_REASON)
        expect(page.locator("#job-failure")).to_be_visible()


def test_storm_pages_show_reason_of_failed_forecast(browser, server, driver):
    simulation = Simulation(60)
    past_storm = simulation.generate_past_storm("Nesat").assign(customers_out=0)
    driver.import_file("cells", simulation.cells)
    driver.import_file("storm", past_storm, yes=True)
    driver.import_file("storm", simulation.generate_weather(FORECAST_STORM), yes=True)
    path = f"/?territory={driver.territory.id}"
    with open_page(browser, server, path, follows_changes=True) as page:
        expect(page.locator("#overview")).to_contain_text("Nobody lost power in Nesat")
        expect(page.locator("#overview")).not_to_contain_text("appears here when it is done")

        page.goto(f"{server.url}/storms?territory={driver.territory.id}")
        expect(page.locator("#job-failure")).to_contain_text("Nobody lost power in Nesat")


def test_storms_page_names_column_that_pinned_model_lacks(browser, server, driver):
    activate_method(import_task_data(driver, OUTAGE), OUTAGE, "mean", pinned=True)
    forecast_without_gust(driver)
    with open_page(browser, server, f"/storms?territory={driver.territory.id}") as page:
        expect(page.get_by_text("needs inputs that this forecast lacks: Gust.")).to_be_visible()
