"""The Storms page without a forecast, which leads to the Setup page."""

from dash import html

from app.i18n import tr
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.storm import Storm
from app.ui import widgets
from app.ui.navigation import Component, build_url

SETUP_PATH = "/setup"


def build_setup_link(territory_id: int, label: str, class_name: str = "link") -> Component:
    href = build_url(SETUP_PATH, territory=territory_id)
    return html.A(label, href=href, className=f"{class_name} {widgets.DISPATCHER_ONLY_CLASS}")


def build_onboarding(repository: StormRepository, storm: Storm | None) -> Component:
    if not repository.has_cells:
        text = tr("This territory has no cells yet. Import them first.")
    elif storm:
        text = tr("{storm} has no weather yet. Import it first.", storm=storm.name)
    else:
        text = tr("There is no storm to forecast. Add a storm's track or its weather forecast.")
    territory_id = repository.snapshot.territory.id
    link = build_setup_link(territory_id, tr("Set up from your files"), "button primary")
    return html.Div([html.H2(tr("No outage map yet")), html.P(text), link], id="onboarding")
