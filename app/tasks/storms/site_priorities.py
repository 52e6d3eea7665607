"""The order of critical sites, whose priority is text in any of several spellings."""

import re
from unicodedata import normalize

import numpy as np
import pandas as pd

from app.core.types import FloatArray

UNSTATED_PRIORITY = 1e9
PRIORITY_PATTERNS = (
    r"特|\b(special|critical|top|highest)\b",
    r"[一甲高]|\b(i|a|high|first)\b",
    r"[二乙中]|\b(ii|b|medium|second)\b",
    r"[三丙低]|\b(iii|c|low|third)\b",
    r"[四丁]|\b(iv|d|fourth)\b",
)
"""The spellings of the priorities 0 to 4."""


def parse_priority(label: str) -> float:
    """Convert a site's priority, such as `1`, `II` or `一级`. An unknown one comes last."""
    text = normalize("NFKC", label).casefold()
    if number := re.search(r"[0-9]{1,6}", text):
        return float(number.group())
    for priority, pattern in enumerate(PRIORITY_PATTERNS):
        if re.search(pattern, text, re.ASCII):
            return priority
    return UNSTATED_PRIORITY


def read_priorities(sites: pd.DataFrame) -> FloatArray:
    """Return the priority of each of `sites`, whose `priority` column is optional."""
    labels = sites.reindex(columns=["priority"])["priority"].astype("str").fillna("")
    return labels.map(parse_priority).to_numpy(np.float64)


def sort_by_priority(sites: pd.DataFrame) -> pd.DataFrame:
    """Sort `sites` by priority, and then by descending `outage_rate`."""
    return sites.iloc[np.lexsort([-sites["outage_rate"].to_numpy(), read_priorities(sites)])]
