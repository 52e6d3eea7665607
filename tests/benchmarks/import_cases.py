"""Import the public cases through the API, the CLI and the page, and check each result.

python -m tests.benchmarks.import_cases CASES_DIRECTORY [INTERFACE ...] [FILE_NAME ...]

The interfaces are `api`, `cli` and `page`. The exit status is 1 if a case fails.
"""

import json
import re
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from playwright.sync_api import Error as PlaywrightError
from playwright.sync_api import expect

from app.db import imports
from app.ingest.columns import IGNORE
from app.ingest.units import DATE_ORDER
from app.services.imports import describe_import
from app.services.territories import find_territory
from tests.benchmarks.measurement import create_temporary_directory, print_result
from tests.ingest.public_cases import ImportResult, ServiceInterface, check_case, read_cases
from tests.support.browser import click_button, launch_chromium, open_page, use_browser_cache
from tests.support.driver import open_context
from tests.support.harness import run_cli, run_server

INTERFACE_NAMES = ("api", "cli", "page")
TIMEOUT_SECONDS = 120
IDLE_SECONDS = 1
"""Longer than the debounce of the dialog's text fields."""


class ApiInterface(ServiceInterface):
    def __init__(self, context, client):
        super().__init__(context)
        self.client = client

    def import_file(self, territory_name, upload):
        response = self.client.post(
            f"/import/{upload.file_type}",
            params=[("territory", territory_name), *upload.options],
            files={"file": (upload.path.name, upload.path.read_bytes())},
        )
        body = response.json()
        if response.is_success:
            return ImportResult("\n".join(body["notes"]))
        return ImportResult(body["message"], body["code"])

    def export_csv(self, territory_name, file_type):
        response = self.client.get(f"/export/{file_type}", params={"territory": territory_name})
        return response.raise_for_status().content


class CliInterface(ServiceInterface):
    def import_file(self, territory_name, upload):
        arguments = [upload.file_type, upload.path, "-t", territory_name, "--json"]
        for name, value in upload.options:
            arguments += [f"--{name.replace('_', '-')}", value]
        result = run_cli(self.context.settings.home, "import", *arguments)
        if result.returncode == 0:
            return ImportResult("\n".join(json.loads(result.stdout)["notes"]))
        assert "Traceback" not in result.stderr, result.stderr
        flags = re.findall(r"--([a-z][a-z-]+)", result.stderr) or ["error"]
        return ImportResult(result.stderr, flags[-1].replace("-", "_"))


class PageInterface(ServiceInterface):
    """Uploads on the Data page, and sets each option with the dialog's control for it."""

    def __init__(self, context, browser, server):
        super().__init__(context)
        self.browser = browser
        self.server = server

    def import_file(self, territory_name, upload):
        if upload.path.name.startswith("_"):  # A prerequisite, which is not under test.
            return super().import_file(territory_name, upload)
        territory = find_territory(self.context, territory_name)
        with open_page(self.browser, self.server, f"/data?territory={territory.id}") as page:
            page.set_default_timeout(1000 * TIMEOUT_SECONDS)
            dialog = UploadDialog(page, self.context.get_file_type(upload.file_type))
            dialog.choose_file(upload.path)
            for name, value in upload.options:
                dialog.set_option(name, value)
            if rejection := dialog.get_rejection():
                return rejection
            click_button(page, "Import")
            deadline = time.monotonic() + TIMEOUT_SECONDS
            while time.monotonic() < deadline:
                for record in imports.list_imports(self.context.db, territory.id):
                    if record.file_name == upload.path.name:
                        return ImportResult("\n".join(describe_import(record).notes))
                page.wait_for_timeout(100)
            return ImportResult(page.locator("body").inner_text(), "timeout")


class UploadDialog:
    def __init__(self, page, file_type):
        self.page = page
        self.file_type = file_type
        self.pending_requests = set()
        self.last_event_time = time.monotonic()
        page.on("request", lambda request: self._track(request, is_pending=True))
        for event_name in ("requestfinished", "requestfailed"):
            page.on(event_name, lambda request: self._track(request, is_pending=False))

    def _track(self, request, is_pending):
        if request.method == "POST" and "upload" in request.url + (request.post_data or ""):
            (self.pending_requests.add if is_pending else self.pending_requests.discard)(request)
            self.last_event_time = time.monotonic()

    def wait_until_idle(self):
        self.last_event_time = time.monotonic()
        while self.pending_requests or time.monotonic() - self.last_event_time < IDLE_SECONDS:
            self.page.wait_for_timeout(50)

    def choose_file(self, path):
        with self.page.expect_file_chooser() as chooser_info:
            self.page.locator(f'[data-upload="{self.file_type.name}"]').first.click()
        chooser_info.value.set_files(path)
        result = self.page.locator("#upload-columns, #upload-error, .question").first
        expect(result).to_be_attached(timeout=1000 * TIMEOUT_SECONDS)
        self.wait_until_idle()

    def set_option(self, name, value):
        if name in ("storm", "series"):
            self.page.locator("#upload-subject").fill(value)
        elif name == "column":
            self._map_column(*value.rsplit("=", 1))
        else:
            self._answer_question(name, value)
        self.wait_until_idle()

    def _map_column(self, header, target):
        """Set the column's selectors, unless the dialog has read the file without that header."""
        name, _, spelling = target.partition(":")
        column = next((item for item in self.file_type.columns if item.name == name), None)
        if column and column.units is not DATE_ORDER:
            self._ignore_other_columns(f"Read {header} as", str(column.label))
        self._select(f"Read {header} as", "Not used" if name == IGNORE else str(column.label))
        if spelling:
            self._select(f"Unit of {header}", str(column.find_unit(spelling).label))

    def _ignore_other_columns(self, label, option):
        """Deselect the other columns that show `option`, as those of a wide file all do."""
        selects = self.page.locator('#upload-columns select[aria-label^="Read "]')
        entries = selects.evaluate_all(
            "all => all.map(select => [select.ariaLabel, select.selectedOptions[0].text])"
        )
        if [label, option] in entries:
            for other_label, value in entries:
                if value == option and other_label != label:
                    self._select(other_label, "Not used")

    def _select(self, label, option):
        select = self.page.get_by_role("combobox", name=label, exact=True)
        if select.count() and select.locator("option:checked").all_inner_texts() != [option]:
            select.select_option(label=option)
            self.wait_until_idle()

    def _answer_question(self, code, answer):
        select = self.page.locator(f"""select[data-control*='"key": "{code}"']""")
        if select.count():
            select.select_option(answer)
            return
        control = self.page.locator(f"""#upload-preview [id*='"key":"{code}"']""")
        if not control.count():  # The question is not asked about this file.
            return
        radio = control.locator(f'input[type="radio"][value="{answer}"]')
        if radio.count():
            radio.check()
        else:
            field = control.and_(self.page.locator("input"))
            field.fill(answer)
            field.press("Enter")

    def get_rejection(self):
        """Return the dialog's open question or error, or None if the file can be imported."""
        outcome = "#upload-submit:enabled, #upload-error, #upload-preview .highlighted"
        self.page.locator(outcome).first.wait_for()
        if not self.page.locator("#upload-error, #upload-preview .highlighted").count():
            return None
        question = self.page.locator("#upload-preview .highlighted")
        code = (
            re.search(r"key&quot;:&quot;(\w+)", question.inner_html()) if question.count() else None
        )
        message = self.page.locator("#upload-preview").inner_text()
        return ImportResult(message, code[1] if code else "error")


def open_interface(stack, name):
    home = stack.enter_context(create_temporary_directory())
    context = open_context(home)
    if name == "cli":
        return CliInterface(context)
    server = stack.enter_context(run_server(home))
    if name == "api":
        return ApiInterface(context, stack.enter_context(server.create_client()))
    browser = stack.enter_context(launch_chromium())
    return PageInterface(context, browser, stack.enter_context(use_browser_cache(browser, server)))


def main(directory, *arguments):
    interface_names = [name for name in arguments if name in INTERFACE_NAMES] or INTERFACE_NAMES
    cases = read_cases(Path(directory).resolve())
    file_names = [name for name in arguments if name not in INTERFACE_NAMES] or list(cases)
    has_failure = False
    for interface_name in interface_names:
        passed_count = 0
        with ExitStack() as stack:
            interface = open_interface(stack, interface_name)
            for file_name in file_names:
                try:
                    check_case(interface, cases[file_name])
                    passed_count += 1
                except (AssertionError, PlaywrightError) as error:
                    has_failure = True
                    print_result(f"{interface_name}: {file_name}", f"FAILED: {error}")
        print_result(interface_name, f"{passed_count} of {len(file_names)} cases pass")
    sys.exit(has_failure)


if __name__ == "__main__":
    main(*sys.argv[1:])
