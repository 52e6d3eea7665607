"""Queries on a stored loss forecast, for the page and the API."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import pandas as pd

from app.core.names import create_not_found_error
from app.db import territories
from app.db.tables import Run, Territory
from app.i18n import LazyText, tr
from app.services.context import AppContext
from app.services.current_forecast import CurrentForecast, get_current_forecast
from app.services.explanations import LoadedRun, get_forecast_run, get_loaded_run
from app.services.exports import export_table
from app.services.snapshot import Snapshot
from app.tasks.line_loss import classification, clusters
from app.tasks.line_loss.classification import FINDING_LABELS, STATUS_LABELS, Thresholds
from app.tasks.line_loss.dataset import LossInput
from app.tasks.line_loss.forecast import predict_loss_rates
from app.tasks.line_loss.inspections.log import AREA_STATE_LABELS, InspectionLog
from app.tasks.line_loss.inspections.table import localize_area_columns
from app.tasks.line_loss.repository import find_last_time
from app.tasks.line_loss.schemas import AreaFilters, AreaOrder, LossForecastSummary
from app.tasks.line_loss.task import LOSS

PLOT_COLUMNS = {"plane": ("x", "y"), "rates": ("expected_loss_pct", "loss_rate_pct")}
"""The x and y columns of each scatter plot, by the name of its field in `AreaFilters`."""


@dataclass(frozen=True)
class LossView:
    """A stored forecast, classified under `thresholds`, with each area's inspection."""

    loaded_run: LoadedRun[LossInput, LossForecastSummary]
    thresholds: Thresholds
    inspections: InspectionLog

    @cached_property
    def areas(self) -> pd.DataFrame:
        """The result of `rank_areas` with `label` and `rank`, indexed by row of the run's table.

        `reason` holds the finding, by which that column sorts, until `localize_areas` replaces it.
        """
        areas = classification.rank_areas(self.loaded_run.table, self.thresholds)
        areas = self.inspections.join_areas(areas, self.loaded_run.run.created_at)
        labels = areas.get("name", areas["transformer_id"]).fillna(areas["transformer_id"])
        return areas.assign(label=labels, rank=range(1, len(areas) + 1), reason=areas["finding"])

    def filter_areas(self, filters: AreaFilters, *, ignore: str | None = None) -> pd.DataFrame:
        """Return the `areas` that match all `filters`, except the filter named by `ignore`."""
        is_match = pd.Series(True, self.areas.index)
        for name, value in filters.to_query().items():
            if name != ignore:
                is_match &= _match_filter(self.areas, name, value)
        return self.areas[is_match]

    def format_cluster_names(self) -> dict[int, str]:
        """Return each cluster's name in the current language, with `NOISE` last."""
        names = {}
        for description in self.loaded_run.summary.clusters:
            traits = clusters.format_traits(description.traits, LOSS.get_feature_label)
            name = tr("{traits} lines", traits=traits) if traits else tr("ordinary lines")
            names[description.cluster] = f"{description.cluster}. {name}"
        if clusters.NOISE in names:
            del names[clusters.NOISE]
            names[clusters.NOISE] = tr("Outliers (in no cluster)")
        return names

    def get_cluster_rates(self, cluster: int) -> pd.Series[float]:
        """Return the computable loss rates of the areas in `cluster`, in percent."""
        return self.areas.loc[self.areas["cluster"] == cluster, "loss_rate_pct"].dropna()

    def compute_history(self, row: int) -> pd.DataFrame | None:
        """Return `time`, `actual_pct` and `expected_pct` for each dated period of area `row`.

        Return None if the area has fewer than two such periods.
        """
        all_periods = self.loaded_run.forecast_input.periods
        is_selected = (all_periods.rows["area"] == row) & all_periods.rows["time"].notna()
        periods = all_periods[is_selected.to_numpy()]
        if len(periods.target) < 2:
            return None
        return periods.rows[["time"]].assign(
            actual_pct=periods.target,
            expected_pct=predict_loss_rates(self.loaded_run.model, periods.features),
        )


def _match_filter(areas: pd.DataFrame, name: str, value: str) -> pd.Series[bool]:
    """Return which `areas` match one filter. A malformed box or an absent column matches none."""
    if name in PLOT_COLUMNS:
        x_column, y_column = PLOT_COLUMNS[name]
        bounds = pd.to_numeric(pd.Series(value.split(",")), "coerce").reindex(range(4))
        left, right, bottom, top = bounds
        return areas[x_column].between(left, right) & areas[y_column].between(bottom, top)
    if (name, value) == ("inspection", "open"):
        return areas[name].isin(["open", "overdue"])
    if name not in areas:
        return pd.Series(False, areas.index)
    return areas[name].astype("str") == value


def get_current_loss_forecast(context: AppContext, territory: Territory) -> CurrentForecast:
    return get_current_forecast(context, Snapshot.load_current(context.db, territory), LOSS)


def get_view(context: AppContext, run_id: int) -> LossView:
    """Return the loss forecast `run_id` with its territory's current thresholds and inspections."""
    run = get_forecast_run(context, run_id, LOSS)
    territory = territories.get_territory(context.db, run.territory_id)
    thresholds = Thresholds.from_territory(territory)
    log = InspectionLog.load(context, territory)
    return context.caches.views.get(
        (LOSS.name, run.id, thresholds.low_pct, thresholds.high_pct, log.version),
        lambda: LossView(get_loaded_run(context, LOSS, run), thresholds, log),
    )


def get_last_period(context: AppContext, run: Run) -> datetime | None:
    """Return the time of the latest period in the data of `run`, or None if it is undated."""
    return context.caches.small.get(
        ("last period", run.id), lambda: find_last_time(Snapshot.load_for_run(context.db, run))
    )


def export_areas(
    context: AppContext, run: Run, filters: AreaFilters, order: AreaOrder, file_format: str
) -> bytes:
    """Export the areas of the forecast `run` that match `filters`, sorted by `order`.

    Raise NotFoundError for an unknown status, finding or inspection state.
    """
    for value, labels, label in (
        (filters.status, STATUS_LABELS, LazyText("status")),
        (filters.finding, FINDING_LABELS, LazyText("finding")),
        (filters.inspection, AREA_STATE_LABELS, LazyText("inspection state")),
    ):
        if value and value not in labels:
            raise create_not_found_error(labels, value, "unknown_filter", label)
    view = get_view(context, run.id)
    areas = view.filter_areas(filters)
    areas = areas.sort_values(order.sort, ascending=order.order == "asc", kind="stable")
    table = classification.to_export_table(areas)
    if view.inspections.items:
        table = table.join(localize_area_columns(areas))
    return export_table(context, run, table, file_format)
