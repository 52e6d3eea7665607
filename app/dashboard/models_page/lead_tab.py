"""The Models page's tab with the scores of past bulletins, by their lead."""

import dash_mantine_components as dmc
from dash import html

from app.i18n import tr
from app.services.lead_scores import find_lead_backtest
from app.services.model_registry import ModelRegistry
from app.ui import formatting, widgets
from app.ui.navigation import Component

BUTTON_ID = "model-backtest"


def build_layout(registry: ModelRegistry, method: str) -> list[Component]:
    task = registry.task
    introduction = tr(
        "Each past storm is forecast from the bulletin that was current at each lead before "
        "landfall, by a model that was trained without that storm."
    )
    children: list[Component] = [html.P(introduction)]
    if backtest := find_lead_backtest(registry, method):
        if backtest.is_stale:
            children.append(
                widgets.build_warning(tr("Past storm data has changed since this backtest."))
            )
        rows = [
            [
                tr("{hours:g} h before landfall", hours=scores["lead_h"]),
                *(metric.format_score(scores) for metric in task.lead_metrics),
            ]
            for scores in backtest.leads
        ]
        headings = [tr("Lead"), *(str(metric.label) for metric in task.lead_metrics)]
        descriptions = [
            html.Div([html.Strong(str(metric.label)), " ", str(metric.description)])
            for metric in task.lead_metrics
        ]
        time = formatting.format_local_datetime(backtest.run.created_at, registry.territory)
        children += [
            widgets.build_numeric_table(headings, rows, id="model-leads"),
            html.Div(descriptions, className="dimmed small"),
            widgets.build_caption(tr("Backtest of {time}", time=time)),
            widgets.build_simulated_badge(backtest.run.is_simulated),
        ]
    button = dmc.Button(
        tr("Score past bulletins"), id=BUTTON_ID, className=widgets.DISPATCHER_ONLY_CLASS
    )
    return [widgets.build_card(tr("Error by lead"), *children, html.Div(button))]
