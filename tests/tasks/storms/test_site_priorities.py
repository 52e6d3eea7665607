"""The priorities of critical sites."""

import pandas as pd
import pytest

from app.tasks.storms.site_priorities import UNSTATED_PRIORITY, parse_priority, sort_by_priority


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("1", 1),
        ("2.0", 2),
        ("特级", 0),
        ("二级", 2),
        ("Ⅲ级", 3),
        ("High", 1),
        ("", UNSTATED_PRIORITY),
    ],
)
def test_parse_priority_reads_spellings(label, expected):
    assert parse_priority(label) == expected


@pytest.mark.parametrize(
    "labels", [["特级", "一级", "二级", "三级"], ["High", "Medium", "Low"], ["1", "2", "10"]]
)
def test_sort_by_priority_orders_labels_by_meaning(labels):
    sites = pd.DataFrame({"priority": [None, *sorted(labels)], "outage_rate": 1.0})
    assert sort_by_priority(sites)["priority"].fillna("").tolist() == [*labels, ""]


def test_sort_by_priority_orders_equal_sites_by_outage_rate():
    sites = pd.DataFrame({"outage_rate": [None, 0.2, 0.9]})
    assert sort_by_priority(sites).index.tolist() == [2, 1, 0]
