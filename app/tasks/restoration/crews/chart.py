"""The chart of a crew plan's progress, beside the restoration forecast."""

import pandas as pd

from app.i18n import tr
from app.tasks.restoration.crews.plan import CrewPlan
from app.tasks.restoration.dataset import MAX_LEAD
from app.tasks.storms.areas import TOTAL_NAME
from app.ui import charts
from app.ui.count_chart import build_count_figure
from app.ui.navigation import Component

PLAN_COLOR = "#9775fa"
MIN_LEAD = pd.Timedelta(days=1)


def compute_progress(plan: CrewPlan) -> pd.DataFrame:
    """Return the customers `remaining` at each `time`: the first shift's start, and each end."""
    shifts = plan.shifts
    restored = plan.assignments["customers_restored"].groupby(level=0).sum()
    cumulative = restored.reindex(shifts.index, fill_value=0).cumsum()
    total = plan.areas["customers_out"].sum()
    times = [shifts["start"].iloc[0], *shifts["end"]]
    return pd.DataFrame({"time": times, "remaining": [total, *(total - cumulative).clip(lower=0)]})


def build_progress_chart(plan: CrewPlan) -> Component:
    """Build the chart, or return None if `plan` has no work."""
    if plan.shifts.empty:
        return None
    progress = compute_progress(plan)
    lead = min(max(progress["time"].iloc[-1] - plan.origin, MIN_LEAD), MAX_LEAD)
    curve = plan.view.build_area_curve("total", TOTAL_NAME, lead)
    label = tr("Still to restore under this plan")
    traces = [
        charts.build_forecast_trace(curve, "forecast", tr("Forecast from past storms")),
        charts.build_time_trace(progress, "remaining", label, color=PLAN_COLOR, dash="dash"),
    ]
    figure = build_count_figure(traces, xaxis_tickformat="%m-%d %H:%M")
    return charts.build_graph(figure, "100%", "crews")
