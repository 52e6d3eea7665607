"""Checks of a displayed page's layout and accessibility."""

import time
from pathlib import Path

from tests.support.browser import VIEWPORT

LAPTOP = VIEWPORT
MONITOR = {"width": 1920, "height": 1080}
PHONE = {"width": 390, "height": 844}
LAYOUT_SCRIPT = Path(__file__).with_suffix(".js").read_text()
SERIOUS_IMPACTS = ("serious", "critical")
RESIZE_TIMEOUT_SECONDS = 8
DRAW_TIMEOUT_MS = 90_000

IS_DRAWN = """() => {
    const listVisible = selector =>
        [...document.querySelectorAll(selector)].filter(element => element.checkVisibility());
    const getWidth = chart => chart.querySelector(".main-svg")?.getBoundingClientRect().width;
    return listVisible(".view").length > 0
        && !document.querySelector("._dash-loading-callback")
        && listVisible(".grid-loading, .job-placeholder:has(p + p), #job-bar").length === 0
        && listVisible(".chart").every(chart => Math.abs(getWidth(chart) - chart.clientWidth) < 2);
}"""


def open_view(page, href):
    """Navigate as a link does, without loading the document again, and wait for the new view."""
    view_id = page.locator(".view").get_attribute("id")
    page.evaluate("href => dash_clientside.url.navigate({ href })", href)
    page.locator(f".view:not([id='{view_id}'])").wait_for(timeout=DRAW_TIMEOUT_MS)


def list_layout_faults(page):
    """Return the clipped, overlapping or squeezed text and the horizontal overflow of `page`.

    Text is not clipped if it can be scrolled to, or if it has an ellipsis and a tooltip. From the
    width of `LAPTOP`, a headline of several rows and a grid of under ten are also faults.
    """
    return page.evaluate(LAYOUT_SCRIPT)


def list_layout_faults_at(page, viewport, timeout_seconds=RESIZE_TIMEOUT_SECONDS):
    """Resize `page`, and return the faults that remain once its charts and grids have adapted."""
    page.set_viewport_size(viewport)
    page.wait_for_function(IS_DRAWN, polling=100, timeout=DRAW_TIMEOUT_MS)
    deadline = time.monotonic() + timeout_seconds
    while (faults := list_layout_faults(page)) and time.monotonic() < deadline:
        page.wait_for_timeout(300)
    return [f"at {viewport['width']} px, {fault}" for fault in faults]


def list_accessibility_faults(page, rule_ids=None):
    """Return the serious and critical findings of axe-core, by `rule_ids` or else by all rules."""
    if not page.evaluate("'axe' in window"):
        from axe_playwright_python.sync_playwright import Axe

        page.evaluate(Axe().axe_script)
    return page.evaluate(
        """async ([ruleIds, impacts]) => {
            const options = { resultTypes: ["violations"], runOnly: ruleIds ?? undefined };
            const { violations } = await axe.run(document, options);
            return violations.filter(rule => impacts.includes(rule.impact)).flatMap(rule =>
                rule.nodes.map(({ html, failureSummary }) =>
                    `${rule.id}: ${html.slice(0, 150)} ${failureSummary}`));
        }""",
        [rule_ids, list(SERIOUS_IMPACTS)],
    )
