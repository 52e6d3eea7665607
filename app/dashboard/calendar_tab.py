"""The Data page's Calendar tab: the dates that override the built-in holiday calendar."""

import re
from datetime import date

import dash_mantine_components as dmc
from dash import Dash, Input, State, html

from app.accounts.roles import require_admin
from app.db.idempotency import claim_key
from app.db.territories import get_territory
from app.i18n import tr
from app.services.calendars import CalendarOverrides, CalendarRead, parse_dates
from app.ui import formatting, forms, widgets
from app.ui.navigation import TERRITORY, Component, navigate
from app.web.state import WebState

DATE_TOKEN = re.compile(r"[^\s,;，；、]+")


def _format_dates(dates: list[date]) -> str:
    return ", ".join(map(str, dates))


def build_tab(calendar: CalendarRead) -> list[Component]:
    """Build a table of the stored dates, and a form in which an admin edits them."""
    fields = {
        "calendar-holidays": (tr("Additional days off"), _format_dates(calendar.holidays)),
        "calendar-workdays": (tr("Make-up workdays"), _format_dates(calendar.workdays)),
    }
    introduction = tr(
        "Load forecasts use the country's public holidays, corrected by these dates. "
        "Write each as 2028-01-25, and separate them with commas."
    )
    rows = [[label, text or formatting.BLANK] for label, text in fields.values()]
    controls = [
        dmc.Textarea(id=field_id, label=label, value=text, autosize=True, minRows=2, w="100%")
        for field_id, (label, text) in fields.items()
    ]
    form = [
        *controls,
        dmc.Button(tr("Save"), id="calendar-save"),
        forms.build_key_store("calendar-key"),
    ]
    return [
        html.P(introduction),
        widgets.build_table([tr("Kind"), tr("Dates")], rows, id="calendar-dates"),
        html.Div(forms.build_form(form, mt="xs"), className=widgets.ADMIN_ONLY_CLASS),
    ]


def register_callbacks(app: Dash, state: WebState) -> None:
    @app.callback(
        Input("calendar-save", "n_clicks"),
        State("calendar-holidays", "value"),
        State("calendar-workdays", "value"),
        State("calendar-key", "data"),
        TERRITORY,
        prevent_initial_call=True,
    )
    @require_admin
    def save_calendar(
        click_count: int | None, holidays: str, workdays: str, key: str, territory_id: int
    ) -> None:
        if not click_count:
            return
        db = state.context.db
        overrides = CalendarOverrides(
            holidays=parse_dates(DATE_TOKEN.findall(holidays)),
            workdays=parse_dates(DATE_TOKEN.findall(workdays)),
        )
        with claim_key(db, key) as is_first:
            if is_first:
                overrides.save(db, get_territory(db, territory_id))
        navigate()
