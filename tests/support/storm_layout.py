"""Checks of the layout of the Storms page's two map views."""

from playwright.sync_api import expect

from tests.support.page_checks import LAPTOP, PHONE, list_layout_faults_at

MIN_VISIBLE_AREA_COUNT = 10
COUNT_VISIBLE_ROWS = """panel => {
    const bottom = Math.min(panel.getBoundingClientRect().bottom, innerHeight);
    const rows = [...panel.querySelectorAll(".ag-row[row-id]")];
    return rows.filter(row => row.getBoundingClientRect().bottom <= bottom).length;
}"""
LIST_MARKS_WITHOUT_KEY = """() => {
    const keysByMark = {
        ".track:not(.forecast-part)": ".key-observed", ".track.forecast-part": ".key-forecast",
        ".cone": ".key-cone", ".eye": ".key-eye", ".site": ".key-site",
        ".site-out": ".key-site-out", ".selected-cell": ".key-selected-cell",
    };
    for (let index = 0; index < 8; index++) {
        keysByMark[`.ring-${index}`] = `.key-ring-${index}`;
        keysByMark[`.track.grade-${index}`] = `.grade-${index}`;
    }
    return Object.keys(keysByMark).filter(mark => document.querySelector(`.map ${mark}`)
        && !document.querySelector(`.mark-legend ${keysByMark[mark]}`)?.checkVisibility());
}"""


def assert_map_view_is_readable(page):
    """Check a view whose table has more than `MIN_VISIBLE_AREA_COUNT` rows, with none selected."""
    panel = page.locator(".table-panel")
    expect(panel.locator(f".ag-row[row-id][row-index='{MIN_VISIBLE_AREA_COUNT}']")).to_be_attached()
    assert panel.evaluate(COUNT_VISIBLE_ROWS) >= MIN_VISIBLE_AREA_COUNT
    expect(page.locator(".explanation[open]")).to_have_count(0)
    statistic_tops = page.locator(".headline .statistic").evaluate_all(
        "statistics => statistics.map(statistic => statistic.offsetTop)"
    )
    assert len(set(statistic_tops)) == 1
    marks_without_key = page.evaluate(LIST_MARKS_WITHOUT_KEY)
    assert not marks_without_key, marks_without_key
    faults = list_layout_faults_at(page, PHONE) + list_layout_faults_at(page, LAPTOP)
    assert not faults, faults
