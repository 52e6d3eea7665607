"""The labels and controls of import options, for the upload dialog, the Setup page and feeds."""

from collections.abc import Mapping, Sequence

import dash_mantine_components as dmc
from dash import ALL, State, html
from pydantic import TypeAdapter

from app.core.parameters import ImportParameters
from app.core.types import JsonObject
from app.i18n import LazyText, tr
from app.ingest import duplicates
from app.ingest.conventions import DECIMAL_CHOICES
from app.ingest.time_questions import LABEL_CHOICES
from app.tasks.storms.importers.outages import UNLISTED_CHOICES
from app.tasks.storms.importers.storm import WEATHER_CHOICES
from app.tasks.storms.importers.track import AVERAGING_CHOICES
from app.ui import widgets
from app.ui.navigation import Component

OPTION_LABELS = {
    "series": LazyText("Bus, region or farm"),
    "storm": LazyText("Storm name"),
    "unit": LazyText("Unit of the values"),
    "timezone": LazyText("The file's time zone"),
    "time_label": LazyText("Each time marks"),
    "step": LazyText("The length of each interval"),
    "dates": LazyText("Date order"),
    "decimal": LazyText("Decimal mark"),
    "duplicates": LazyText("Rows with the same key"),
    "encoding": LazyText("Text encoding"),
    "sheet": LazyText("Sheet"),
    "layer": LazyText("Layer"),
    "crs": LazyText("Coordinate system"),
    "covers": LazyText("Service area"),
    "rates": LazyText("The loss rates in this file are"),
    "weather": LazyText("The weather in this file is"),
    "agency": LazyText("Agency"),
    "averaging": LazyText("Wind averaged over"),
    "issue_time": LazyText("Issue time"),
    "time": LazyText("Time of the counts"),
    "unlisted": LazyText("Areas that are not listed"),
    "provisional": LazyText("The counts of customers out are"),
    "yes": LazyText("Other questions"),
    "column": LazyText("Column mapping, one a line"),
}
"""By field of `ImportParameters`. Most fields answer the question whose code is their name."""
OPTION_CHOICES: Mapping[str, Mapping[str, LazyText]] = {
    "time_label": LABEL_CHOICES,
    "dates": {
        "dmy": LazyText("Day first"),
        "mdy": LazyText("Month first"),
        "ymd": LazyText("Year first"),
    },
    "decimal": DECIMAL_CHOICES,
    "duplicates": duplicates.CHOICES,
    "covers": {"territory": LazyText("The whole territory")},
    "rates": {
        "percent": LazyText("Percentages: 3.2 is 3.2%"),
        "fraction": LazyText("Fractions: 0.032 is 3.2%"),
    },
    "weather": WEATHER_CHOICES,
    "averaging": AVERAGING_CHOICES,
    "unlisted": UNLISTED_CHOICES,
    "provisional": {"true": LazyText("From the middle of the storm")},
    "yes": {"true": LazyText("Accept the default answers")},
}
OPTION_EXAMPLES = {
    "unit": "kW",
    "timezone": "UTC+8",
    "step": "15min",
    "encoding": "gb18030",
    "crs": "WGS84, gcj02, bd09, EPSG:4547",
    "agency": "CMA",
    "issue_time": "2024-09-06 08:00",
    "time": "2024-09-06 23:00",
}
OPTION_FIELDS = State({"import_option": ALL}, "value")


def build_option_fields() -> Component:
    """Build a collapsed section with a control for each option. `OPTION_FIELDS` selects them."""
    fields = html.Div(list(map(_build_option_field, OPTION_LABELS)))
    return html.Details([html.Summary(tr("Import options")), fields], className="import-options")


def _build_option_field(name: str) -> Component:
    props = {"id": {"import_option": name}, "label": str(OPTION_LABELS[name]), "size": "xs"}
    field: Component
    if name in OPTION_CHOICES:
        options = widgets.to_options(OPTION_CHOICES[name])
        field = dmc.Select(data=options, comboboxProps={"keepMounted": False}, **props)
    elif name == "column":
        field = dmc.Textarea(placeholder="P=load_mw:kW", debounce=True, **props)
    else:
        field = dmc.TextInput(placeholder=OPTION_EXAMPLES.get(name), debounce=True, **props)
    return field


def read_option_fields(fields: Sequence[JsonObject]) -> ImportParameters:
    """Convert a callback's `ctx.states_list` entry for `OPTION_FIELDS`. A blank field is unset."""
    texts = {field["id"]["import_option"]: (field.get("value") or "").strip() for field in fields}
    corrections = [line.strip() for line in texts.pop("column", "").splitlines() if line.strip()]
    values = {name: text for name, text in texts.items() if text}
    return TypeAdapter(ImportParameters).validate_python({**values, "column": corrections or None})
