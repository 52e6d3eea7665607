"""The layout and accessibility checks report what they are meant to."""

import pytest

from tests.support.browser import VIEWPORT
from tests.support.page_checks import list_accessibility_faults, list_layout_faults

pytestmark = pytest.mark.browser

FAULTY_PAGE = """<html lang="en"><title>Faults</title>
<style>.narrow { width: 40px; overflow: hidden; white-space: nowrap }</style>
<p id="clipped" class="narrow">A clipped sentence</p>
<p class="narrow" style="text-overflow: ellipsis" title="Full">An abbreviated sentence</p>
<p class="narrow" style="overflow: auto" tabindex="0">A scrollable sentence</p>
<p id="pair">First <span style="margin-left: -30px">Second</span></p>
<div id="numbers" class="headline"><p class="statistic">1</p> <p class="statistic">2</p></div>
<div id="list" class="grid" style="width: 2000px; height: 200px"></div>
<p style="color: #ccc">Faint</p><button></button>"""


def test_checks_report_each_type_of_fault(browser):
    with browser.new_page(viewport=VIEWPORT) as page:
        page.set_content(FAULTY_PAGE)

        assert list_layout_faults(page) == [
            'clipped: "A clipped sentence" in clipped',
            'overlap: "First Second" in pair and "Second" in pair',
            "horizontal overflow: html by 642 px",
            'wrapped headline: "1 2" in numbers',
            "under ten rows: list",
        ]
        rule_ids = [fault.partition(":")[0] for fault in list_accessibility_faults(page)]
        assert rule_ids == ["button-name", "color-contrast"]
