"""The form that creates a territory, which is the first step of the Setup page."""

import dash_mantine_components as dmc
from babel.core import get_global
from dash import ClientsideFunction, Dash, Input, Output, State, html

from app.accounts.roles import require_global_admin
from app.core.clock import list_timezones
from app.core.errors import AppError
from app.dashboard.setup_steps import TERRITORY_STEP, build_header
from app.i18n import get_language, tr
from app.services import territories
from app.tasks.outage.pages.onboarding import SETUP_PATH
from app.timeseries.calendar import list_subdivision_labels
from app.ui import widgets
from app.ui.components import Store
from app.ui.navigation import Component, build_url, navigate
from app.web.state import WebState

SELECT_PROPS = {"searchable": True, "allowDeselect": False, "limit": 50}


def build_layout() -> Component:
    country_names = territories.list_countries(get_language())
    country_labels = {code: f"{name} ({code})" for code, name in sorted(country_names.items())}
    zones = list_timezones()
    countries_by_zone = {
        zone: country
        for zone, country in get_global("zone_territories").items()
        if zone in zones and country in country_names
    }
    form = dmc.Stack(
        [
            html.P(tr("A territory is a service area, with its own data and models.")),
            dmc.TextInput(id="territory-name", label=tr("Name")),
            dmc.Select(
                id="territory-timezone",
                label=tr("Time zone"),
                data=sorted(zones),
                value="Asia/Shanghai",
                **SELECT_PROPS,
            ),
            dmc.Select(
                id="territory-country",
                label=tr("Country or region"),
                data=widgets.to_options(country_labels),
                value="CN",
                **SELECT_PROPS,
            ),
            dmc.Select(
                id="territory-subdivision",
                label=tr("State or province, if it has holidays of its own"),
                searchable=True,
                clearable=True,
                disabled=True,
            ),
            Store(id="territory-zones", data=countries_by_zone),
            html.Div(id="territory-error"),
            dmc.Button(tr("Create"), id="territory-create"),
        ]
    )
    header = build_header(tr("New territory"), TERRITORY_STEP)
    return html.Div([header, html.Section(form, className="card")], className="column narrow")


def register_callbacks(app: Dash, state: WebState) -> None:
    app.clientside_callback(  # type: ignore[no-untyped-call]
        ClientsideFunction("setup", "getLocalDefaults"),
        Output("territory-timezone", "value"),
        Output("territory-country", "value"),
        Input("territory-zones", "data"),
    )
    app.clientside_callback(  # type: ignore[no-untyped-call]
        ClientsideFunction("setup", "getCountry"),
        Output("territory-country", "value", allow_duplicate=True),
        Input("territory-timezone", "value"),
        State("territory-zones", "data"),
        prevent_initial_call=True,
    )

    @app.callback(
        Output("territory-subdivision", "data"),
        Output("territory-subdivision", "value"),
        Output("territory-subdivision", "disabled"),
        Input("territory-country", "value"),
    )
    @require_global_admin
    def update_subdivisions(country: str) -> tuple[list[dict[str, str]], None, bool]:
        options = widgets.to_options(list_subdivision_labels(country))
        return options, None, not options

    @app.callback(
        Output("territory-error", "children"),
        Input("territory-create", "n_clicks"),
        Input("territory-name", "n_submit"),
        State("territory-name", "value"),
        State("territory-timezone", "value"),
        State("territory-country", "value"),
        State("territory-subdivision", "value"),
        prevent_initial_call=True,
    )
    @require_global_admin
    def create_territory(
        _click_count: int,
        _submit_count: int,
        name: str | None,
        timezone: str,
        country: str,
        subdivision: str | None,
    ) -> Component:
        try:
            territory = territories.create_territory(
                state.context, name or "", timezone, country, subdivision or None
            )
        except AppError as error:
            return widgets.build_warning(error)
        navigate(build_url(SETUP_PATH, territory=territory.id))
        return None
