"""Measure whether a page's memory grows with the number of refreshes.

python -m tests.benchmarks.page_memory

Each refresh alternates between two bulletins or two buses, so that the map, the chart and the
tables are redrawn with other data.
"""

from urllib.parse import urlsplit

from tests.benchmarks.measurement import create_temporary_directory, print_result
from tests.support.browser import create_page, launch_chromium, wait_for_map
from tests.support.harness import run_server

REFRESH_COUNTS = (20, 50, 50)
REFRESH_PAGE = """async (url) => {
    const sleep = () => new Promise((resolve) => setTimeout(resolve, 30));
    const source = dash_clientside.live.getSource();
    history.replaceState(null, "", url);
    while (source === dash_clientside.live.getSource()) {
        dash_clientside.live.handlePoll([], { hasReconnected: true });
        await sleep();
    }
    do await sleep(); while (document.querySelector("._dash-loading-callback"));
}"""


def describe_memory(session):
    session.send("HeapProfiler.collectGarbage")
    values = {
        item["name"]: item["value"] for item in session.send("Performance.getMetrics")["metrics"]
    }
    return (
        f"heap {values['JSHeapUsedSize'] / 1e6:.1f} MB, {values['Nodes']:,} nodes, "
        f"{values['JSEventListeners']:,} listeners"
    )


def measure_refreshes(page, urls):
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable")
    total_count = 0
    for refresh_count in REFRESH_COUNTS:
        for index in range(refresh_count):
            page.evaluate(REFRESH_PAGE, urls[index % len(urls)])
        total_count += refresh_count
        print_result(
            f"{urlsplit(page.url).path}, {total_count} refreshes", describe_memory(session)
        )


def main():
    with (
        create_temporary_directory() as home,
        launch_chromium() as browser,
        run_server(home, "demo", "--no-browser") as server,
    ):
        page = create_page(browser, server)
        page.goto(f"{server.url}/storms")
        wait_for_map(page)
        page.get_by_role("combobox", name="Bulletin").click()
        options = page.get_by_role("option").evaluate_all(
            "items => items.map(item => item.getAttribute('value'))"
        )
        page.keyboard.press("Escape")
        measure_refreshes(page, options[:2])
        page.goto(f"{server.url}/load")
        page.locator(".chart-load .js-line").first.wait_for(state="attached")
        measure_refreshes(page, ["/load?series=B1", "/load?series=B2"])


if __name__ == "__main__":
    main()
