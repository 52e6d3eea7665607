"""The critical sites at a storm's newest count, for reports and alerts, which need no forecast."""

import pandas as pd

from app.tasks.storms.assets import find_cell_rows
from app.tasks.storms.live_counts import LiveCounts
from app.tasks.storms.site_priorities import sort_by_priority


def read_counted_sites(counts: LiveCounts) -> pd.DataFrame:
    """Return the sites with the `outage_rate` and `counted_at` of their cells, by priority.

    Both are missing for a site that is in no cell, or whose cell has no count.
    """
    repository = counts.repository
    sites = repository.read_sites()
    if sites.empty:
        return sites
    state = counts.read_state(counts.times[-1])
    by_cell = state.groupby(repository.segments["cell_row"].to_numpy())
    customers = repository.locations["customers"].clip(lower=1).to_numpy()
    rates = (by_cell["out_now"].sum(min_count=1) / customers).clip(upper=1)
    rows = find_cell_rows(sites, repository.locations, repository.footprints)
    sites = sites.assign(
        outage_rate=rates.reindex(rows).to_numpy(),
        counted_at=by_cell["counted_at"].max().reindex(rows).to_numpy(),
    )
    return sort_by_priority(sites)
