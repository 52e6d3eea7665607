"""`ReportFacts`: what a report states, read once for all languages. Times are local."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from app.tasks.outage.service import StormContext
from app.tasks.restoration.service import RestorationView, get_restoration_view
from app.tasks.situation.counted_sites import read_counted_sites
from app.tasks.situation.estimates.review import summarize_counts
from app.tasks.situation.estimates.schemas import EstimateRead
from app.tasks.situation.estimates.service import list_estimates
from app.tasks.situation.levels import ReportLevel
from app.tasks.situation.phase import Phase
from app.tasks.situation.status import StormStatus
from app.tasks.storms.areas import group_segments
from app.tasks.storms.live_counts import LiveCounts

MAX_REVIEWED_ESTIMATES = 12


@dataclass(frozen=True)
class ReportFacts(StormStatus):
    level: ReportLevel
    outage_run_id: int | None = None
    """None for the current outage forecast."""

    @cached_property
    def counts(self) -> LiveCounts:
        return LiveCounts(self.repository, self.storm)

    @cached_property
    def _final_counts(self) -> pd.Series[float] | None:
        """Each segment's share of its cell's outcome, or None until the storm is closed."""
        if self.phase is not Phase.CLOSED or not self.storm.outcomes:
            return None
        segments = self.repository.segments
        groups = segments.groupby("cell_row")["customers"]
        fractions = (segments["customers"] / groups.transform("sum")).fillna(
            1 / groups.transform("size")
        )
        cell_counts = self.repository.read_counts(self.storm.outcomes).to_numpy()
        return fractions * cell_counts[segments["cell_row"]]

    @property
    def final_total(self) -> float | None:
        return None if self._final_counts is None else self._final_counts.sum()

    @cached_property
    def actual_total(self) -> pd.DataFrame:
        """The one row of `actual_areas` for the whole territory."""
        return self._read_actuals("total")

    @cached_property
    def actual_areas(self) -> pd.DataFrame:
        """`area`, `customers`, any `summarize_counts` and any `final`, the worst affected first."""
        return self._read_actuals(self.level)

    def _read_actuals(self, level: ReportLevel) -> pd.DataFrame:
        segments = self.repository.segments
        areas = group_segments(segments, level)
        if self.totals:
            table = summarize_counts(self.counts, level)
        else:
            table = pd.DataFrame({"customers": areas.sum(segments["customers"])}, areas.names)
        if self._final_counts is not None:
            has_count = areas.sum(self._final_counts.notna()) > 0
            table["final"] = np.where(has_count, areas.sum(self._final_counts), np.nan)
        keys = ["final", "peak"] if self.phase is Phase.CLOSED else ["out_now", "peak"]
        table = table.sort_values([key for key in keys if key in table], ascending=False)
        return table.reset_index(names="area")

    @cached_property
    def counted_sites(self) -> pd.DataFrame:
        """The critical sites, with the `outage_rate` of each one's cell at the newest count."""
        return read_counted_sites(self.counts) if self.totals else pd.DataFrame()

    @cached_property
    def outage_context(self) -> StormContext | None:
        run = self.outage.run
        run_id = self.outage_run_id or (run.id if run else None)
        if run_id is None:
            return None
        storm_context = StormContext.load(self.context, run_id)
        if self.level not in storm_context.view.levels:
            return storm_context
        return StormContext(self.context, storm_context.view, self.level)

    @cached_property
    def restoration_view(self) -> RestorationView | None:
        """None once the storm is closed."""
        run = None if self.phase is Phase.CLOSED else self.restoration.run
        return get_restoration_view(self.context, run.id) if run else None

    @cached_property
    def estimates(self) -> list[EstimateRead]:
        """Newest first. Until the storm is closed, only the one in force."""
        limit = MAX_REVIEWED_ESTIMATES if self.phase is Phase.CLOSED else 1
        return list_estimates(self.repository, self.storm.name, limit)

    @property
    def is_simulated(self) -> bool:
        sources = [self.outage_context and self.outage_context.view, self.restoration_view]
        return (
            self.repository.snapshot.simulated
            or any(source.summary.simulated for source in sources if source)
            or any(estimate.simulated for estimate in self.estimates)
        )
