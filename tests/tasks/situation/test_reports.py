"""The situation report: its content in each phase, its formats, and issued reports."""

import html
import re
import shutil
from io import BytesIO

import docx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree
from typer.testing import CliRunner

from app.cli.main import cli
from app.core.errors import AppError
from app.db import imports, runs
from app.i18n import use_language
from app.services import backups
from app.tasks.restoration.task import RESTORATION
from app.tasks.situation.estimates import service as estimates
from app.tasks.situation.estimates.schemas import EstimateCreate
from app.tasks.situation.reports import service
from app.tasks.situation.reports.rendering import render_file
from app.tasks.situation.reports.schemas import ReportForm
from app.ui.document import Paragraph, Statistics, Table
from tests.support.driver import open_context
from tests.support.web_client import open_api_client
from tests.tasks.situation.storm_replay import (
    SIMULATION,
    STORM,
    import_counts,
    import_simulated,
    load_repository,
    select_counts,
)

MARKUP = "<script>alert(1)</script> & {{ 7 * 7 }} </w:t>"


def draft_report(driver, **fields):
    form = ReportForm(**fields)
    return service.draft_report(driver.context, load_repository(driver), STORM, form)


def issue_report(driver, key=None, storm=STORM, **fields):
    return service.issue_report(driver.context, driver.territory, storm, ReportForm(**fields), key)


def list_titles(report):
    return [section.title.split(". ")[1] for section in report.sections]


def find_table(report, title):
    blocks = report.sections[list_titles(report).index(title)].blocks
    return next(block for block in blocks if isinstance(block, Table))


def read_word_text(content):
    return "\n".join(docx.Document(BytesIO(content)).element.body.xpath("//w:t/text()"))


def sum_counts(hour):
    return select_counts(hour, hour)["customers_out_now"].sum()


def test_approaching_report_leads_with_forecast(approaching_template):
    report = draft_report(approaching_template)
    assert report.title == "Yagi: preparedness report"
    assert re.match(r"About [\d,]+ customers are forecast.*No outage counts", report.summary)
    assert list_titles(report) == ["The storm", "Outages (forecast)", "Measures taken"]
    assert "Super typhoon" in report.sections[0].blocks[0].text
    assert "Landfall is expected" in report.sections[0].blocks[0].text
    labels = {row[0] for row in find_table(report, "Outages (forecast)").rows}
    assert labels == set(SIMULATION.cells["county"] + " " + SIMULATION.cells["district"])


@pytest.mark.parametrize("level", ["county", "district", "office", "feeder"])
def test_report_leads_with_counts_which_add_up_by_area(restoring_template, level):
    report = draft_report(restoring_template, level=level)
    assert report.title == "Yagi: restoration report"
    assert f"{sum_counts(24):,} customers are without supply" in report.summary
    assert "forecast" not in report.summary
    assert "Landfall was forecast for" in report.sections[0].blocks[0].text
    for section in report.sections:
        assert section.is_forecast == section.title.endswith("(forecast)")
    table = find_table(report, "Outages and restoration (actual)")
    index = table.headings.index("Customers out now")
    assert table.total_row[index] == f"{sum_counts(24):,}"
    area_sum = sum(int(row[index].replace(",", "")) for row in table.rows)
    assert area_sum == pytest.approx(sum_counts(24), abs=len(table.rows) / 2)


def test_report_needs_only_counts(driver):
    driver.import_file("cells", SIMULATION.cells[["cell_id", "lon", "lat", "customers"]])
    driver.import_file("outages", select_counts(-12, 0), yes=True)
    report = draft_report(driver)
    assert report.title == "Yagi: impact report"
    assert report.badges == []
    assert list_titles(report)[1:] == ["Outages and restoration (actual)", "Measures taken"]
    assert f"{sum_counts(0):,}" in read_word_text(render_file(report, "docx"))


def test_final_report_reviews_forecast_and_estimate(restoring_driver):
    driver = restoring_driver
    run = estimates.find_current_run(driver.context, driver.snapshot, STORM)
    estimates.publish_estimate(driver.context, driver.territory, EstimateCreate(run_id=run.id))
    assert "The published estimate is 90% restored by" in draft_report(driver).summary
    import_counts(driver, 30, 480)
    assert "all customers have been restored" in draft_report(driver).summary
    outcome = SIMULATION.generate_past_storm(STORM)[["storm", "cell_id", "customers_out"]]
    import_simulated(driver, "storm", outcome)
    report = draft_report(driver)
    total = f"{outcome['customers_out'].sum():,}"
    assert report.title == "Yagi: final report"
    assert report.summary.startswith(f"In all, {total} customers lost supply.")
    assert "90% was restored at" in report.summary
    assert total in find_table(report, "Outages and restoration (actual)").total_row
    assert "Review of the forecast as issued" in list_titles(report)
    assert "Restoration (forecast)" not in list_titles(report)


@pytest.mark.parametrize(("language", "badge"), [("en", "Simulated data"), ("zh", "模拟数据")])
def test_both_formats_have_all_content_as_text(
    approaching_template, restoring_template, language, badge
):
    for driver in (approaching_template, restoring_template):
        with use_language(language):
            report = draft_report(driver, measures=f"{MARKUP}\0\x1b\vline", issuing_unit=MARKUP)
            page = render_file(report, "html").decode()
            word_file = render_file(report, "docx")
        assert report.sections[-1].blocks[0].text == f"{MARKUP}\nline"
        assert "<script" not in page
        texts = [report.title, report.summary, MARKUP, *report.sign_off]
        for block in (block for section in report.sections for block in section.blocks):
            match block:
                case Paragraph():
                    texts += block.text.split("\n")
                case Statistics():
                    texts += [text for item in block.items for text in item]
                case Table():
                    texts += [text for row in [block.headings, *block.rows] for text in row]
        for rendered in (html.unescape(page), read_word_text(word_file)):
            assert [text for text in texts if text not in rendered] == []
        assert badge in page[page.index("<thead>") : page.index("</thead>")]
        assert badge in docx.Document(BytesIO(word_file)).sections[0].header.paragraphs[0].text


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text(st.sampled_from([*map(chr, range(0xA1)), *"\ud800\uffff\u202e风🌀"])))
def test_cleaned_text_is_valid_xml(text):
    element = etree.Element("text")
    element.text = Paragraph(text=text).text
    assert (etree.fromstring(etree.tostring(element)).text or "") == element.text


def test_form_defaults_follow_territory_and_storm(restoring_driver):
    driver = restoring_driver
    fields = {"issuing_unit": "Dispatch", "measures": "Crews sent", "approved_by": "Li"}
    first = issue_report(driver, "key", level="office", **fields)
    assert issue_report(driver, "key", level="office", **fields).id == first.id
    second = issue_report(driver)
    assert second.serial_number == 2
    assert second.form == first.form.model_copy(update={"approved_by": ""})
    other = issue_report(driver, storm="Rammasun")
    assert other.serial_number == 1
    assert other.form == ReportForm(level="district", issuing_unit="Dispatch", measures="")
    with pytest.raises(AppError, match="10,001 characters"):
        issue_report(driver, measures="x" * 10_001)
    with pytest.raises(AppError, match="issuing unit"):
        issue_report(driver, issuing_unit=" ")
    assert len(service.list_reports(load_repository(driver), None)) == 3


def test_issued_report_outlasts_its_data_and_a_restore(restoring_driver, tmp_path, monkeypatch):
    driver = restoring_driver
    context = driver.context
    with open_api_client(driver) as client:
        query = client.params.set("storm", STORM)
        report_id = client.post("/situation/reports", params=query, json={}).json()["id"]
        path = f"/situation/reports/{report_id}/file"
        page = client.get(path, params={"language": "zh"}).text
        word_file = client.get(path, params={"format": "docx"})
        assert "第1期" in page
        assert "Simulated-data.docx" in word_file.headers["Content-Disposition"]

        import_counts(driver, 30, 30)
        shutil.rmtree(context.settings.model_dir)
        (outage_run,) = runs.list_runs(context.db, driver.territory.id, "outage", "predict")
        for draft_page in (
            client.get("/situation/reports/draft", params=query).text,
            client.get(f"/outage/runs/{outage_run.id}/report").text,
        ):
            lead = re.search(r'<p class="lead">(.*)</p>', draft_page)[1]
            assert f"{sum_counts(30):,} customers are without supply" in lead
            assert "Draft, not issued" in draft_page
            assert str(RESTORATION.data_changed_text) in draft_page

        for record in imports.list_imports(context.db, driver.territory.id):
            imports.undo_import(context.db, driver.territory.id, record.id)
        assert client.get(path, params={"language": "zh"}).text == page
        listed = client.get("/situation/reports", params=query).json()
        assert [report["id"] for report in listed] == [report_id]

    backups.write_backup(context.settings, context.db, tmp_path / "backup.zip")
    restored = open_context(tmp_path / "restored")
    backups.restore_backup(restored.settings, restored.db, tmp_path / "backup.zip", replace=False)
    monkeypatch.setattr("app.cli.reports.open_context", lambda: restored)
    monkeypatch.setenv("GALEGRID_HOME", str(tmp_path / "restored"))
    output_path = tmp_path / "report.docx"
    arguments = ["report", "-t", "Test", "--storm", STORM, "--number", "1", "--out", output_path]
    CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert read_word_text(output_path.read_bytes()) == read_word_text(word_file.content)
