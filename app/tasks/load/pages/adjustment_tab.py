"""The tab with the adjustment form and a series' adjustments."""

from datetime import datetime

import dash_mantine_components as dmc
import pandas as pd

from app.db.tables import Adjustment
from app.i18n import tr
from app.tasks.load import adjustments, forecast_accuracy
from app.tasks.load.series_view import ADJUSTMENT_STEP, SeriesView
from app.ui import formatting, forms, widgets
from app.ui.navigation import Component

TAB_NAME = "adjust"
MAX_LISTED_SERIES = 50
MAX_LISTED_ADJUSTMENTS = 20
ALL_SERIES_OPTION = " "
"""No series has this id."""
ONE_DAY = pd.Timedelta(days=1)


def build_adjustment_tab(view: SeriesView) -> list[Component]:
    rows = []
    if view.adjustments:
        snapshot = view.forecasts.snapshot
        (observed_time,) = adjustments.find_last_observed_times(snapshot, [view.series_id]).values()
        newest = view.adjustments[::-1][:MAX_LISTED_ADJUSTMENTS]
        rows = [_build_row(view, adjustment, observed_time) for adjustment in newest]
    return [_build_form(view), widgets.build_table([], rows, id="load-adjustments")]


def _list_other_series(view: SeriesView) -> dict[str, str]:
    """Return the labels of the options beside the displayed series, by value."""
    names = view.forecasts.overload_risks.set_index("series_id")["name"].drop(view.series_id)
    labels = {
        str(series_id): " · ".join(dict.fromkeys([name, str(series_id)]))
        for series_id, name in names.fillna(names.index.to_series()).sort_index().items()
    }
    return {ALL_SERIES_OPTION: tr("All series"), **labels} if labels else {}


def _build_form(view: SeriesView) -> Component:
    """Build the form. The browser keeps each series' unsaved values when the page renders again."""
    first_time = view.first_adjustable_time
    # Dash discards a kept value if the default changes, so the default is not a forecast result.
    default_start = max(first_time, pd.Timestamp(view.forecasts.filing_day))
    last_time = max(view.table["time"].max(), default_start).normalize() + ONE_DAY
    first_time = max(first_time, default_start - 7 * ONE_DAY)
    times = pd.date_range(first_time, last_time, freq=ADJUSTMENT_STEP).to_pydatetime()
    options = widgets.to_options({time.isoformat(): f"{time:%m-%d %H:%M}" for time in times})
    shared_props = {
        "size": "xs",
        "persistence": f"{view.run.territory_id}/{view.series_id}",
        "persistence_type": "memory",
    }

    list_props = {"searchable": True, "comboboxProps": {"keepMounted": False}}

    def build_time_select(select_id: str, label: str, default: pd.Timestamp) -> Component:
        select: Component = dmc.Select(
            id=select_id,
            label=label,
            data=options,
            value=default.isoformat(),
            allowDeselect=False,
            w=118,
            **list_props,
            **shared_props,
        )
        return select

    controls = [
        build_time_select("load-start", tr("From"), default_start),
        build_time_select("load-end", tr("To"), default_start.normalize() + ONE_DAY),
        # A NumberInput would convert a thousands separator to a decimal point.
        dmc.TextInput(
            id="load-change", label=tr("Change (MW or %)"), value="", w=140, **shared_props
        ),
        dmc.MultiSelect(
            id="load-other-series",
            label=tr("Also apply to"),
            data=widgets.to_options(_list_other_series(view)),
            value=[],
            limit=MAX_LISTED_SERIES,
            flex=1,
            miw=140,
            **list_props,
            **shared_props,
        ),
        dmc.TextInput(
            id="load-reason", label=tr("Reason"), value="", flex=1, miw=90, **shared_props
        ),
        dmc.Button(
            tr("Save"), id="load-adjust", size="xs", className=widgets.DISPATCHER_ONLY_CLASS
        ),
        forms.build_key_store("load-form-key"),
    ]
    form: Component = dmc.Group(controls, gap=6, align="end")
    return form


def _build_row(
    view: SeriesView, adjustment: Adjustment, last_observed_time: datetime
) -> list[Component]:
    """Build a table row, with the scores once there are any and a Withdraw button until final."""
    scores = forecast_accuracy.score_adjustment(adjustment, view.scored_rows)
    score_text = None
    if scores.model_error_mw is not None and scores.adjusted_error_mw is not None:
        score_text = tr(
            "Error {adjusted} MW adjusted, {model} MW unadjusted",
            adjusted=formatting.format_amount(scores.adjusted_error_mw),
            model=formatting.format_amount(scores.model_error_mw),
        )
    series_count = len(adjustments.list_group(adjustment, view.forecasts.issued.adjustments))
    button = None
    timezone = view.forecasts.snapshot.territory.timezone
    if end := adjustments.find_withdrawal_time(adjustment, last_observed_time, timezone):
        if end > adjustment.start:
            question = tr("This adjustment has begun. End it now?")
        else:
            question = tr("Withdraw this adjustment?")
        if series_count > 1:
            question += " " + tr("It covers {count:,} series.", count=series_count)
        button = widgets.build_confirm_button(tr("Withdraw"), question, {"withdraw": adjustment.id})
    period = formatting.format_range(
        f"{adjustment.start:%m-%d %H:%M}", f"{adjustment.end:%m-%d %H:%M}"
    )
    change = f"{adjustment.change:+,g}{'%' if adjustment.is_percentage else ' MW'}"
    if series_count > 1:
        change += " · " + tr("{count:,} series", count=series_count)
    return [period, change, adjustment.reason, score_text, button]
