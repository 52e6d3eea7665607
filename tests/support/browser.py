"""Playwright helpers for the browser tests and the benchmarks."""

import shutil
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from decimal import Decimal

from playwright.sync_api import expect, sync_playwright

HEADLESS_SHELL_NAME = "chromium-headless-shell"
CHROMIUM_NAMES = ("chromium", "chromium-browser", "google-chrome", HEADLESS_SHELL_NAME)
VIEWPORT = {"width": 1366, "height": 768}
MARKUP = "<img src=x onerror=alert(1)>"
"""A name that pages must show as text."""


@contextmanager
def launch_chromium(*arguments, names=CHROMIUM_NAMES):
    """Launch the first of `names` on the PATH, else the Chromium that Playwright installed."""
    executable_path = next(filter(None, map(shutil.which, names)), None)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=executable_path, args=["--disable-gpu", *arguments]
        )
        yield browser
        browser.close()


def _add_cookies(context, server):
    context.add_cookies(
        [
            {"name": name, "value": value, "url": server.url}
            for name, value in server.cookies.items()
        ]
    )


def create_page(browser, server, **context_options):
    """Create a blank page with the cookies of `server`, in a new context with an empty cache."""
    context = browser.new_context(viewport=VIEWPORT, **context_options)
    _add_cookies(context, server)
    return context.new_page()


@contextmanager
def use_browser_cache(browser, server):
    """Yield a copy of `server` whose pages reuse one context, which halves their loading time.

    An idle page keeps the renderer process alive, and with it the compiled JavaScript.
    """
    idle_page = create_page(browser, server)
    with idle_page.context:
        idle_page.goto(f"{server.url}/healthz")
        yield replace(server, idle_page=idle_page)


@contextmanager
def _acquire_context(browser, server, context_options):
    """Yield the retained context of `server` if it is free and has the options, else a new one."""
    idle_page = server.idle_page
    if context_options or not idle_page or idle_page.context.pages != [idle_page]:
        with browser.new_context(viewport=VIEWPORT, **context_options) as context:
            yield context
        return
    context = idle_page.context
    context.clear_cookies()
    idle_page.evaluate("localStorage.clear()")
    try:
        yield context
    finally:
        for page in context.pages:
            if page != idle_page:
                page.close()


@contextmanager
def open_page(browser, server, path, *, follows_changes=False, **context_options):
    """Yield a page at `path`.

    Unless `follows_changes` is set, the page reports itself as a hidden tab. It then refreshes
    only after its own actions and jobs, and does not race with a test that writes to the database.

    On exit, assert that there was no console error, uncaught exception, request to another origin
    or server traceback. A test that changes the context, as `page.clock` does, must pass at least
    one of `context_options`, which gives it a new context.
    """
    errors = []

    def check_request(request):
        if not request.url.startswith((server.url, "data:", "blob:")):
            errors.append(f"external request: {request.url}")

    def check_console_message(message):
        if message.type == "error":
            errors.append(message.text)

    listeners = {
        "request": check_request,
        "console": check_console_message,
        "weberror": lambda web_error: errors.append(str(web_error.error)),
    }
    with ExitStack() as cleanup, _acquire_context(browser, server, context_options) as context:
        for event_name, listener in listeners.items():
            context.on(event_name, listener)
            cleanup.callback(context.remove_listener, event_name, listener)
        _add_cookies(context, server)
        page = context.new_page()
        if not follows_changes:
            page.add_init_script("Object.defineProperty(document, 'hidden', { value: true })")
        page.goto(server.url + path)
        yield page
    assert not errors, errors
    log = server.log_path.read_text()
    assert "Traceback" not in log, log


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def click_link(page, name, exact=False):
    page.get_by_role("link", name=name, exact=exact).click()


def click_at(page, selector, x_fraction=0.5, y_fraction=0.5):
    """Click an element at fractions of its width and height, measured from its top left."""
    box = page.locator(selector).bounding_box()
    x = box["x"] + x_fraction * box["width"]
    y = box["y"] + y_fraction * box["height"]
    page.mouse.click(x, y)


def click_chart(page, selector, x_fraction, y_fraction):
    """Click a Plotly chart, which ignores a click until it has processed the hover."""
    chart = page.locator(selector)
    chart.scroll_into_view_if_needed()

    def has_hover_label():
        box = chart.bounding_box()
        page.mouse.move(box["x"] + x_fraction * box["width"], box["y"] + y_fraction * box["height"])
        page.wait_for_timeout(100)
        return chart.locator(".hoverlayer > g").count()

    assert any(has_hover_label() for _ in range(300)), f"{selector} shows no hover label"
    page.mouse.down()
    page.mouse.up()


def select_option(page, label, option):
    """Choose `option` in a native or a Mantine select."""
    select = page.get_by_role("combobox", name=label, exact=True)
    if select.evaluate("element => element.tagName") == "SELECT":
        select.select_option(label=option)
    else:
        select.click()
        page.get_by_role("listbox").get_by_role("option", name=option, exact=True).click()


def choose_file(page, button_name, path):
    """Click a button, and give `path` to the file chooser that it opens."""
    with page.expect_file_chooser() as chooser_info:
        click_button(page, button_name)
    chooser_info.value.set_files(path)


def drop_files(page, paths):
    """Drag `paths` over the page and drop them. Return the text that the drop target showed."""
    return page.evaluate(
        """files => {
            const dataTransfer = new DataTransfer();
            for (const [name, bytes] of files) {
                dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
            }
            dispatchEvent(new DragEvent("dragover", { dataTransfer }));
            const { content } = getComputedStyle(document.getElementById("uploader"), "::after");
            dispatchEvent(new DragEvent("drop", { dataTransfer }));
            return content;
        }""",
        [[path.name, list(path.read_bytes())] for path in paths],
    )


def import_file(page, button_name, path):
    """Choose a file, and accept its preview."""
    choose_file(page, button_name, path)
    click_button(page, "Import")


def download_file(page, link_name):
    """Click a link, and return its `Download`."""
    with page.expect_download() as download_info:
        click_link(page, link_name, exact=True)
    return download_info.value


def wait_for_map(page, layer="share", timeout_ms=120_000):
    """Wait until every visible tile of the cells belongs to `layer` and has loaded."""
    page.wait_for_function(
        """layer => {
            const selector = ".leaflet-tile-pane .leaflet-layer:not(.line-tiles) img";
            const tiles = [...document.querySelectorAll(selector)];
            return tiles.length > 0 && tiles.every(
                tile => tile.src.includes(`/${layer}/`) && tile.complete && tile.naturalWidth > 0);
        }""",
        arg=layer,
        timeout=timeout_ms,
    )


def get_outage_total(page):
    """Return the locator of the total customers out, in the headline of the Storms page."""
    return page.locator("#storm-headline strong").first


def read_outage_total(page):
    """Return the number in `get_outage_total`, which must be under a million."""
    return int(get_outage_total(page).inner_text().split()[0].replace(",", ""))


def assert_cell_contributions_sum_to_forecast(page):
    """Assert that the selected cell's contributions add up to its outage rate."""
    expect(page.locator(".contributions")).to_be_visible()
    texts = page.locator(".contributions .contribution-value").all_inner_texts()
    *contributions, total = (Decimal(text.rstrip("%")) for text in texts)
    assert len(contributions) > 2
    assert sum(contributions) == total
    expect(page.locator(".forecast-summary")).to_contain_text(f"{total:.0f}%" if total > 1 else "%")
