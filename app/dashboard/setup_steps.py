"""The header that the new territory's form and the Setup page share."""

from dash import html

from app.i18n import tr
from app.ui.navigation import Component

TERRITORY_STEP, FILES_STEP, MAP_STEP = range(3)


def build_header(title: str, current_step: int) -> Component:
    labels = [tr("Name the territory"), tr("Add your files"), tr("Open the outage map")]
    steps = [
        html.Li(
            label,
            className="done" if step < current_step else "current" if step == current_step else "",
        )
        for step, label in enumerate(labels)
    ]
    return html.Header([html.H1(title), html.Ol(steps, id="setup-steps")], className="setup-header")
