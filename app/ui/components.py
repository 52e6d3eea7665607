"""Galegrid's own Dash components, which static/web/ implements.

They replace Dash's core components and Dash AG Grid, whose scripts are larger.
"""

from typing import Any

import orjson
from dash.development.base_component import Component
from plotly.utils import PlotlyJSONEncoder


def serialize_components(value: object) -> str:
    """Return the JSON of `value`, which may contain components and figures.

    Unlike Dash's serializer, this does not first copy the whole tree in Python.
    """
    return orjson.dumps(value, PlotlyJSONEncoder().default, orjson.OPT_NON_STR_KEYS).decode()


class _WebComponent(Component):
    _namespace = "galegrid"

    def __init__(self, **props: Any) -> None:
        self._valid_wildcard_attributes = []
        super().__init__(**props)  # type: ignore[no-untyped-call]


class Store(_WebComponent):
    """Holds `data` for callbacks, and displays nothing."""

    _type = "Store"
    _prop_names = ["id", "data"]  # noqa: RUF012


class Graph(_WebComponent):
    """A Plotly chart that fills its element: see static/web/graph.js.

    It sets `clickData`, `selectedData` and `relayoutData`.
    """

    _type = "Graph"
    _prop_names = ["id", "figure", "className", "style"]  # noqa: RUF012


class Grid(_WebComponent):
    """An AG Grid table with the infinite row model: see static/web/grid.js.

    It sets `request` for each block of rows other than `firstBlock`, and waits for a callback to
    set `response`. It sets `selection` when the user selects a row.
    """

    _type = "Grid"
    _prop_names = ["id", "columns", "blockRowCount", "firstBlock"]  # noqa: RUF012
